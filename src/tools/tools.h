// The tools that look inside a model: explain, tune and verify. They serve any graph source. The
// public functions of the same names call these, and describe them.
#pragma once

#include <weft/verify.h>

#include "model/runner.h"

namespace weft::tools {

Explanation explain(model::Runner& runner, NamedShapes shapes, const ExplainOptions& options = {});

/// The stages of a model are tuned in turn, and share the budget by the size of their graphs. The
/// winners go to the engine and to the tuning cache.
TuneResult tune(model::Runner& runner, const NamedArrays& inputs, const TuneOptions& options = {});

VerifyResult verify(std::unique_ptr<model::Source> source, const NamedArrays& inputs,
                    engine::Engine& engine, const VerifyOptions& options = {});

}  // namespace weft::tools
