// Reads a GGUF file, or the files of a split one, as a Checkpoint.
#pragma once

#include "formats/gguf.h"
#include "llm/checkpoint.h"

namespace weft::llm {

struct GgufFile {
  formats::Gguf header;
  uint64_t size;
  /// The array at this offset, which the caller has checked. It need not be read yet.
  std::function<Array(DType dtype, const Shape& shape, uint64_t offset, size_t length)> array;
};

/// The names of the further files of a split model, given the first. They differ only in a number.
std::vector<std::string> later_splits(const std::string& name, const formats::Gguf& first);

Checkpoint read_gguf_checkpoint(std::string name, std::vector<GgufFile> files);

}  // namespace weft::llm
