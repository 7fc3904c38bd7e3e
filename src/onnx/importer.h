// The importer: walks an ONNX graph and builds one stage of it, calling onnx/ops for each node.
#pragma once

#include "model/source.h"
#include "onnx/proto.h"
#include "onnx/weights.h"

namespace weft::onnx {

/// The ops and types in `model` that Weft lacks, sorted, such as "com.example.Op" or "type string".
std::vector<std::string> find_unsupported(const proto::Model& model);

/// `Source::build` for a supported model.
model::OrNeeded<model::Stage> import_stage(const proto::Model& model, const model::Request& request,
                                           Weights& weights);

}  // namespace weft::onnx
