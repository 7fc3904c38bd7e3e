#pragma once

#include <weft/transforms.h>

#include <thread>
#include <unordered_set>

#include "tensor/expression.h"

namespace weft::detail {

/// While it lives, notes each op that depends on its variables, whichever thread makes it and on
/// whichever device. It has its own copy of each recipe, so realizing a tensor loses nothing.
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
  /// Whether any thread is.
  static bool is_any_open();
  /// Whether a gradient that this thread is taking could flow through `expression`.
  static bool is_tracked(const ExpressionPtr& expression);
  /// Whether such a gradient is for `expression` itself.
  static bool is_variable(const ExpressionPtr& expression);
  /// Offers an op to all tapes.
  static void record(const Entry& entry);

  /// A copy of `elements`, those of a tracked expression, that `has_left` knows again.
  static Array let_out(const ExpressionPtr& expression, const Array& elements);
  /// Whether `array` holds elements that a gradient of this thread would have to flow through.
  static bool has_left(const Array& array);

  explicit Tape(const Expressions& variables);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// Each after those that it reads.
  std::vector<Entry> take_entries();

 private:
  bool is_own() const { return owner_ == std::this_thread::get_id(); }

  std::thread::id owner_ = std::this_thread::get_id();
  const Expressions variables_;
  // One mutex guards these for all tapes.
  std::unordered_set<ExpressionPtr> tracked_;
  std::vector<Entry> entries_;
  std::vector<std::weak_ptr<const std::vector<std::byte>>> on_host_;
};

}  // namespace weft::detail
