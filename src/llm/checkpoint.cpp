#include "llm/checkpoint.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace weft::llm {

void check_architecture(std::string_view architecture, std::span<const std::string_view> known) {
  if (std::ranges::count(known, architecture) > 0) return;
  fail(ErrorKind::Unsupported, "the architecture '{}' is not supported, only {}", architecture,
       join(known, ", ", [](std::string_view name) { return std::string(name); }));
}

}  // namespace weft::llm
