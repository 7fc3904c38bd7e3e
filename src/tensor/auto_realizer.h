// AutoRealizer bounds the memory that only pending tensors keep alive. Without it, a running total
// or a list of losses would keep every batch and every old weight.
#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "tensor/expression.h"

namespace weft::detail {

/// A stored value is *retained* if no tensor has it any more. One step of a loop retains a few, and
/// realizing their readers would only cost work and fusion. So nothing happens until several steps'
/// values pile up; then the tensors that are much smaller than what they retain are realized.
class AutoRealizer {
 public:
  /// `note_pending` and `note_stored` do not need the context's lock.
  void note_pending(const ExpressionPtr& expression);
  /// Starts and returns a new epoch for the values of one run or upload.
  int64_t note_stored(std::span<const DeviceArrayPtr> values);

  /// Realizes tensors of `device` if they retain too much. Never throws an Error: a tensor that
  /// fails stays pending, and fails again when it is read.
  static void realize_if_due(const Device& device);

 private:
  /// The expressions that are pending or have dependencies, oldest first.
  Expressions alive();

  std::atomic<int64_t> epoch_ = 0;
  std::atomic<int64_t> bytes_until_due_ = 0;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Expression>> expressions_;
};

}  // namespace weft::detail
