// Step is a compiled function: all that a captured function reads, assigns and returns, as one
// plan.
#pragma once

#include <weft/transforms.h>

#include "tensor/capture.h"
#include "tensor/index_check.h"

namespace weft::detail {

class Step {
 public:
  /// The first externals of `capture` stand for the `argument_count` arguments.
  Step(const Capture& capture, size_t argument_count, const Expressions& results);

  /// Whether a captured tensor is gone or had a handle rebound, so the function may now use
  /// another.
  bool is_stale() const;
  /// Reads and assigns the tensors, and gives the results.
  Tensors run(const Tensors& arguments);

  /// Absent if the function does nothing.
  const std::optional<Device>& device() const { return device_; }
  ir::Graph graph() const { return key_.to_graph(); }

 private:
  /// An Input of the plan: one of the step's tensors, or data that the function uploaded.
  struct Source {
    size_t tensor = 0;
    ExpressionPtr constant;
  };

  struct Captured {
    std::weak_ptr<TensorState> tensor;
    int64_t rebindings;
  };

  /// A value's position among the plan's inputs or outputs.
  struct Place {
    bool is_input;
    size_t index;
  };

  struct Assignment {
    size_t tensor;
    Place value;
  };

  using States = std::vector<std::shared_ptr<TensorState>>;

  States tensors_for(const Tensors& arguments) const;
  void check_aliases(const States& tensors) const;
  const ExpressionPtr& leaf_of(const Source& source, const States& tensors) const;
  std::vector<DeviceArrayPtr> inputs_from(const States& tensors) const;
  void find_dependencies(const Expressions& results, const Lowering& graph);

  std::optional<Device> device_;
  size_t argument_count_;
  /// The step's tensors are its arguments, followed by `captured_`.
  std::vector<Captured> captured_;
  std::vector<Source> sources_;
  std::vector<Assignment> assignments_;
  std::vector<Place> results_;
  /// For each result, the unassigned Inputs that a gradient would flow to.
  std::vector<std::vector<size_t>> dependencies_;
  std::optional<IndexCheck> index_check_;  // Only if the function assigns.
  GraphKey key_;
  std::shared_ptr<engine::Executable> plan_;  // Made by the first run, under the context's lock.
};

}  // namespace weft::detail
