// The entry point and bindings of a user's WGSL shader. Generated shaders all follow one
// convention, and need no signature.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

struct ShaderSignature {
  enum class Access : uint8_t { Write, Read, Uniform };

  struct Buffer {
    Access access;
    uint32_t binding;  // In group 0.

    auto operator<=>(const Buffer&) const = default;
  };

  std::string entry_point;
  std::vector<Buffer> buffers;  // Sorted, and bound in this order.
};

}  // namespace weft
