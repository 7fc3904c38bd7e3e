// weft.wasm has every op, and WebGL2.
#include "base/os/platform.h"

const bool weft::kIsCoreModule = false;
const bool weft::kHasLanguageModels = false;
