#pragma once

#include <weft/transforms.h>

#include <thread>
#include <unordered_set>

#include "api/tensor/expression.h"

namespace weft::api {

/// While it lives, notes each op that depends on its variables, whichever thread makes it. It has
/// its own copy of each recipe, so realizing a tensor loses nothing.
class Tape {
 public:
  struct Entry {
    Expressions results;
    Expressions operands;
    ir::Values recipes;  // One for each result, unless there is a `backward`.
    BackwardRule backward;
  };

  /// Whether this thread is inside a function that is being differentiated.
  static bool is_open();
  /// Whether a gradient that this thread is taking could flow through `expression`.
  static bool is_tracked(const ExpressionPtr& expression);
  /// Offers an op to the tapes of `device`.
  static void record(const Device& device, const Entry& entry);

  Tape(Device device, const Expressions& variables);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// Each after those that it reads.
  std::vector<Entry> take_entries();

 private:
  Device device_;
  std::thread::id owner_ = std::this_thread::get_id();
  // Guarded by the device's TensorContext.
  std::unordered_set<ExpressionPtr> tracked_;
  std::vector<Entry> entries_;
};

}  // namespace weft::api
