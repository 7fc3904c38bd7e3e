// Reads a Hugging Face folder, with a config.json and .safetensors, as a Checkpoint.
#pragma once

#include "llm/checkpoint.h"

namespace weft::llm {

Checkpoint read_hub_checkpoint(const std::string& folder);

}  // namespace weft::llm
