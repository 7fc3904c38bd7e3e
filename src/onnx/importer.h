#pragma once

#include "graph/ir/graph.h"
#include "onnx/continuation.h"
#include "onnx/proto.h"
#include "model/random_keys.h"
#include "model/shape_class.h"
#include "onnx/weights.h"

namespace weft::onnx {

/// The ops and types in `model` that `build_stage` would stop at, sorted.
std::vector<std::string> find_unsupported(const proto::Model& model);

/// The declarations of the inputs that `arguments` gives to a first stage.
std::vector<ValueInfo> given_inputs(const proto::Graph& graph, const Arguments& arguments);

struct Stage {
  ir::Graph graph;
  std::optional<Handover> next;  // Absent if the graph gives the model's outputs.
  bool is_random = false;
};

/// The stage of a supported model that begins at `from`, or at the model's inputs if that is null,
/// for arguments of the class's shapes. Pins, in the class, the contents of those that it reads as
/// parameters. Throws UndecidedSize if the class is too wide.
Stage build_stage(const proto::Model& model, const Continuation* from, const Arguments& arguments,
                  ShapeClass& shape_class, Weights& weights);

}  // namespace weft::onnx
