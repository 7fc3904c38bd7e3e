#include "compiler/schedule/storage.h"

#include "compiler/schedule/fusion.h"

namespace weft::schedule {
namespace {

const Value& without_reshapes(const Value& value) {
  const Value* core = &value;
  while ((*core)->op() == Op::Reshape || (*core)->op() == Op::Materialise) core = &(*core)->input();
  return *core;
}

/// Where the slice starts in its row-major input, if its elements follow each other there.
std::optional<int64_t> contiguous_offset(const ir::Node& slice) {
  const ir::Node& input = *slice.input();
  bool spans = false;  // Whether an outer axis has more than one element.
  for (int axis = 0; axis < slice.rank(); ++axis) {
    if (slice.attributes().steps[axis] != 1) return std::nullopt;
    if (spans && slice.dim(axis) != input.dim(axis)) return std::nullopt;
    spans = spans || slice.dim(axis) != 1;
  }
  return flatten(slice.attributes().offsets, input.shape()).constant();
}

class StorageFinder {
 public:
  StorageFinder(const ir::Graph& graph, const ir::Values& order, const Target& target)
      : target_(target), natural_(order, {}) {
    for (const Value& output : graph.outputs) stored_anyway_.insert(without_reshapes(output).get());
    ir::NodeSet from_template;
    for (const Value& node : order) {
      if (node->op() == Op::Materialise) stored_anyway_.insert(without_reshapes(node).get());
      bool follows = needs_template(*node) && node->op() != Op::Reduce;
      for (const Value& input : node->inputs()) {
        follows =
            follows || (ir::is_elementwise(node->op()) && from_template.contains(input.get()));
      }
      if (follows) from_template.insert(node.get());
      // A template writes its whole result, however little of it is read.
      if (ir::is_argument(node->op()) || (follows && natural_.is_row_major(*node))) {
        stored_anyway_.insert(node.get());
      }
    }
  }

  Result locate(const Value& value) const {
    const Value& core = without_reshapes(value);
    // A matmul is drawn in blocks, and a texture cannot be bound from an offset.
    if (!target_.has_compute) return {core->op() == Op::MatMul ? value : core};
    if (core->op() != Op::Slice) return {core};
    const Value& source = without_reshapes(core->input());
    const std::optional<int64_t> offset = contiguous_offset(*core);
    const auto element_bytes = stored_size_of(core->dtype());
    if (!offset || *offset * element_bytes % target_.binding_alignment != 0 ||
        !stored_anyway_.contains(source.get()) || may_span_buffers(*source)) {
      return {core};
    }
    const Result whole = locate(source);
    return {whole.holder, whole.offset + *offset};
  }

 private:
  /// The segments of a slice of such a value would not be whole in each buffer.
  bool may_span_buffers(const ir::Node& node) const {
    return node.element_count().constant().value_or(0) >
           target_.max_buffer_bytes / stored_size_of(node.dtype());
  }

  const Target& target_;
  Layouts natural_;
  ir::NodeSet stored_anyway_;
};

}  // namespace

RequiredStorage find_required_storage(const ir::Graph& graph, const ir::Values& order,
                                      const Target& target) {
  const StorageFinder finder(graph, order, target);
  RequiredStorage storage;
  for (const Value& output : graph.outputs) {
    storage.holders.insert(storage.results.emplace_back(finder.locate(output)).holder.get());
  }
  for (const Value& node : order) {
    if (node->op() == Op::Materialise) storage.holders.insert(finder.locate(node).holder.get());
    if (node->op() != Op::Custom) continue;
    storage.holders.insert(node.get());
    for (const Value& input : node->inputs()) {
      const Result& place = storage.custom_inputs[input.get()] = finder.locate(input);
      storage.holders.insert(place.holder.get());
    }
  }
  return storage;
}

}  // namespace weft::schedule
