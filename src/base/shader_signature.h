#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

/// How a user's WGSL shader is called. Generated shaders need none, as they all keep to one scheme.
struct ShaderSignature {
  enum class Access : uint8_t { Write, Read, Uniform };

  struct Buffer {
    Access access;
    uint32_t binding;  // In group 0.

    auto operator<=>(const Buffer&) const = default;
  };

  std::string entry_point;
  std::vector<Buffer> buffers;  // Sorted, which is the order in which they are bound.
};

}  // namespace weft
