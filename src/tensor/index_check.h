// A plan overwrites what it assigns, so its indices are checked before it runs.
#pragma once

#include "tensor/lowering.h"

namespace weft::detail {

/// Checks the indices of the lowered expressions that are not checked yet. Where the bounds of
/// integers from the host prove them right, that takes no device work; else a small plan computes
/// them, and is waited for.
class IndexCheck {
 public:
  explicit IndexCheck(const Lowering& graph);

  /// Throws if an index is out of range, or a leaf comes from a run that failed. `leaves` are
  /// stored expressions, one for each of the graph's. Needs the context's lock.
  void run(TensorContext& context, std::span<Expression* const> leaves) const;

 private:
  bool is_proven(std::span<Expression* const> leaves) const;
  [[noreturn]] void report(size_t gather, TensorContext& context,
                           std::span<const DeviceArrayPtr> inputs) const;

  /// Each has the indices and the extent of one of the graph's gathers. The last is the earliest.
  ir::Values gathers_;
  std::vector<std::string> messages_;
  /// The leaf that each of their Inputs stands for.
  std::vector<size_t> leaf_of_input_;
  /// The same gathers, with all that has no bounds cut off.
  ir::Graph outline_;
  GraphKey fault_word_;
};

/// Checks all of `graph`, whose leaves are stored. Needs the context's lock.
void check_indices(TensorContext& context, const Lowering& graph);

/// Checks all that `roots`, of one device, depend on, unless some of it has no value yet.
void check_indices(const Expressions& roots);

/// The least and the greatest element, if `array` could well be indices.
std::optional<Interval> index_bounds(const Array& array);

}  // namespace weft::detail
