// How JavaScript calls a module. An instance serves one model, and is dropped with it.
//
// Each export returns JSON, {"value": ...} or {"error": ...}, which is valid until the next call.
// An export with a `block` parameter takes ownership of that memory, which comes from malloc.
#pragma once

#include "base/os/model_files.h"
#include "web/wasm/json.h"

#define WEFT_EXPORT extern "C" [[gnu::used, gnu::visibility("default")]] const char*

namespace weft::web {

/// The reply with the result of `action`, or with what it throws.
const char* answer(const std::function<Json()>& action);
const char* perform(const std::function<void()>& action);

FileBytes adopt(std::byte* block, size_t size);

}  // namespace weft::web
