#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "tensor/expression.h"

namespace weft::detail {

/// Bounds the memory that is alive only because pending tensors will read it. A running total of
/// batches, or a list of losses, would otherwise keep every batch and every old weight.
///
/// A stored value is *retained* if no tensor has it any more. One step of a loop retains a few, and
/// realizing what reads those would only cost work and fusion. So nothing happens until the values
/// of several steps have piled up; then the tensors that are much smaller than what they retain are
/// realized.
class Retention {
 public:
  /// These two need no lock.
  void note_pending(const ExpressionPtr& expression);
  /// Starts a new epoch for the values of one run or upload, and gives it.
  int64_t note_stored(std::span<const DeviceArrayPtr> values);

  /// Realizes tensors of `device`, if that is due. It never throws an Error: a tensor that fails
  /// stays pending, and fails again when it is read.
  static void collect(const Device& device);

 private:
  /// Those that are pending or have ancestors, from the oldest on.
  Expressions alive();

  std::atomic<int64_t> epoch_ = 0;
  std::atomic<int64_t> bytes_until_due_ = 0;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Expression>> expressions_;
};

}  // namespace weft::detail
