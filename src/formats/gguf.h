// The header of a GGUF file: typed metadata, and where each tensor lies.
#pragma once

#include <weft/array.h>

#include <optional>

#include "formats/bytes.h"
#include "formats/json.h"

namespace weft::formats {

struct GgufTensor {
  std::string name;
  std::string_view type;  // As ggml names it, such as "f16" or "q4_k".
  Shape shape;            // Row-major, and so the reverse of the file's order.
  uint64_t offset;        // From the start of the file, and within it.
};

struct Gguf {
  Json metadata;
  std::vector<GgufTensor> tensors;
};

/// Reads the header of a file of `size` bytes that starts with `head`. Absent if the header is
/// longer than `head`.
std::optional<Gguf> decode_gguf(Bytes head, uint64_t size);

}  // namespace weft::formats
