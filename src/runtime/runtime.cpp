#include "runtime/runtime.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/printable.h"

namespace weft::runtime {

Runtime::Runtime(std::unique_ptr<device::Device> device, const DeviceOptions& options,
                 Waiting waiting)
    : waiting_(waiting),
      device_(std::move(device)),
      pool_(*device_, memory_, options.pool_bytes, waiting),
      programs_(*device_),
      on_warning_([options](std::string_view message) { runtime::warn(options, message); }) {
  device_->observe_staging([this](int64_t bytes) {
    bytes > 0 ? memory_.allocate("staging", bytes) : memory_.release("staging", -bytes);
  });
}

void Runtime::warn(const std::string& message) {
  if (warnings_.insert(message).second) on_warning_(message);
}

double Runtime::elapsed_ms(uint64_t nanoseconds) {
  if (!epoch_) epoch_ = nanoseconds;
  return static_cast<double>(static_cast<int64_t>(nanoseconds - *epoch_)) / 1e6;
}

void warn(const DeviceOptions& options, std::string_view message) {
  const std::string line = printable(message);
  if (options.on_warning) return options.on_warning(line);
  std::fputs(fmt::format("weft: warning: {}\n", line).c_str(), stderr);
}

}  // namespace weft::runtime
