#include "describe.h"

#include <fmt/core.h>

#include <functional>

namespace weft::cli {

std::string join(const std::vector<std::string>& items) { return join(items, std::identity()); }

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_type(DType dtype, const Shape& shape) {
  return fmt::format("{}{}", name_of(dtype), list_of(shape));
}

std::string describe_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGT";
  for (; amount >= 1024 && prefixes.size() > 1; amount /= 1024) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}iB", amount, prefixes.front());
}

std::string describe_device(const DeviceInfo& device) {
  return fmt::format("{} ({}, {})", device.name, device.backend, name_of(device.kind));
}

}  // namespace weft::cli
