#pragma once

#include "ir/graph.h"
#include "onnx/proto.h"
#include "onnx/random_keys.h"
#include "onnx/shape_class.h"
#include "onnx/weights.h"

namespace weft::onnx {

/// The ops and types in `model` that `build_graph` would stop at, sorted.
std::vector<std::string> find_unsupported(const proto::Model& model);

/// The graph of a supported model for inputs of the class's shapes. Pins, in the class, the
/// contents of the inputs that it reads as parameters. Throws UndecidedSize if the class is too
/// wide.
ir::Graph build_graph(const proto::Model& model, const Arguments& arguments,
                      ShapeClass& shape_class, Weights& weights, Draws& draws);

}  // namespace weft::onnx
