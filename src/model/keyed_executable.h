#pragma once

#include "engine/engine.h"
#include "model/random_keys.h"

namespace weft::api {

/// Runs `executable` with the next of `keys` after the given inputs. `keys` and `engine` must
/// outlive the result.
std::unique_ptr<Executable> with_random_keys(std::unique_ptr<Executable> executable,
                                             onnx::RandomKeys& keys, Engine& engine);

}  // namespace weft::api
