// weft-llm.wasm has the language model engine on WebGPU, and no ONNX importer.
#include "base/os/platform.h"

const bool weft::kIsCoreModule = false;
const bool weft::kHasLanguageModels = true;
