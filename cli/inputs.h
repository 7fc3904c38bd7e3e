// Builds a model's inputs from `--input` files or random data.
#pragma once

#include <weft/model.h>

#include "commands.h"

namespace weft::cli {

/// The arrays of the `--input` flags, in the model's types. Every input must have one.
NamedArrays read_inputs(const ModelInfo& model, const Flags& flags);

/// As `read_inputs`, but a missing input is random, with a fixed seed. Floats lie between
/// -1 and 1. Integers are 0 or 1, which serve both as indices and as masks.
NamedArrays read_or_make_inputs(const ModelInfo& model, const Flags& flags);

}  // namespace weft::cli
