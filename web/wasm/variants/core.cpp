// weft-core.wasm has WebGPU, and the ops that most models need.
#include "base/os/platform.h"

const bool weft::kIsCoreModule = true;
const bool weft::kHasLanguageModels = false;
