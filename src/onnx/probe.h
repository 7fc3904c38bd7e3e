// Tells whether the importer would refuse a model, before the model's inputs are known.
#pragma once

#include <weft/error.h>

#include "onnx/model.h"

namespace weft::onnx {

/// Imports `model`, which should be small, and returns the reason if that is refused. What its
/// inputs leave open is guessed, and an error that may be due to a guess is no refusal.
std::optional<Error> find_refusal(Model& model, bool has_compute);

}  // namespace weft::onnx
