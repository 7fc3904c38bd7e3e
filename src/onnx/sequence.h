// ONNX's sequences and optionals, which exist only while a graph is imported.
//
// A sequence is a node that no kernel ever sees. Its inputs are *chunks*: neighbouring elements of
// one shape, stacked along a first axis. So a loop that appends to a sequence only makes a tensor
// grow. An optional that has a value is represented by that value.
#pragma once

#include "graph/ir/custom.h"

namespace weft::onnx {

inline ir::Value make_sequence(DType dtype, ir::Values chunks) {
  return ir::Node::make(ir::Op::Custom, dtype, {}, std::move(chunks));
}

/// The property that tells an empty optional from an empty sequence.
enum class Container : bool { Sequence, EmptyOptional };
inline std::string_view describe(Container /*unused*/) { return "empty optional"; }

inline ir::Value empty_optional() {
  return ir::Node::make(ir::Op::Custom, DType::Bool, {}, {},
                        {.property = ir::Property::of(Container::EmptyOptional)});
}

inline bool is_tensor(const ir::Value& value) {
  return value->op() != ir::Op::Custom || value->property<ir::CustomOutput>().kernel != nullptr;
}

/// Whether the op may be given anything but tensors.
inline bool takes_sequences(std::string_view op) {
  return op.starts_with("Sequence") || op.starts_with("Optional") || op == "ConcatFromSequence" ||
         op == "Identity" || op == "Loop";
}

}  // namespace weft::onnx
