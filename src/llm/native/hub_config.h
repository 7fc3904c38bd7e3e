// Reads the config.json of a Hugging Face folder, in the forms of transformers 4 and 5.
#pragma once

#include "llm/checkpoint.h"
#include "llm/settings.h"

namespace weft::llm {

Config read_hub_config(const Json& file);

}  // namespace weft::llm
