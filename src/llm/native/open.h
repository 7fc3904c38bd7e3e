// Opens a language model's files.
#pragma once

#include "llm/checkpoint.h"

namespace weft::llm {

/// `path` is a GGUF file, or a Hugging Face folder. Tensors are read only when they are uploaded.
Checkpoint open_checkpoint(const std::string& path);

}  // namespace weft::llm
