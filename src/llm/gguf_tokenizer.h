// Describes the tokenizer of a GGUF file as a tokenizer.json, for the fronts' libraries to run.
#pragma once

#include <weft/llm_types.h>

#include "llm/settings.h"

namespace weft::llm {

TextFormat gguf_text_format(const Json& metadata);
Tokens gguf_stop_tokens(const Json& metadata);

}  // namespace weft::llm
