// Bounds checks for gather indices. A plan overwrites the tensors that it assigns, so its indices
// are checked before it runs.
#pragma once

#include "tensor/lowering.h"

namespace weft::detail {

/// Checks the indices of lowered expressions that are still unchecked. If the bounds of uploaded
/// integers prove them in range, the device does no work; otherwise a small plan computes them.
class IndexCheck {
 public:
  explicit IndexCheck(const Lowering& graph);

  /// Waits for the check, and throws if an index is out of range or a leaf comes from a failed run.
  /// `leaves` has a stored expression for each of the graph's leaves. Needs the context's lock.
  void run(TensorContext& context, std::span<Expression* const> leaves) const;

 private:
  bool is_proven(std::span<Expression* const> leaves) const;
  [[noreturn]] void report(size_t gather, TensorContext& context,
                           std::span<const DeviceArrayPtr> inputs) const;

  /// One for each gather of the graph, with the same indices and extent, in reverse order.
  ir::Values gathers_;
  std::vector<std::string> messages_;
  /// The leaf that each Input of `gathers_` stands for.
  std::vector<size_t> leaf_of_input_;
  /// `gathers_` with every float replaced by an Input, since floats have no bounds.
  ir::Graph integer_graph_;
  GraphKey fault_word_;
};

/// Checks all of `graph`, whose leaves are stored. Needs the context's lock.
void check_indices(TensorContext& context, const Lowering& graph);

/// Checks all that `roots` depend on, unless that includes a placeholder. They share one device.
void check_indices(const Expressions& roots);

/// The least and the greatest element, if `array` is a small int32 or int64 array.
std::optional<Interval> index_bounds(const Array& array);

}  // namespace weft::detail
