// Tape records, for reverse-mode autodiff, each op that depends on its variables, on any thread or
// device. It keeps its own copy of each op's subgraph, so realizing a tensor loses nothing.
#pragma once

#include <weft/transforms.h>

#include <thread>
#include <unordered_set>

#include "tensor/expression.h"

namespace weft::detail {

class Tape {
 public:
  struct Entry {
    Expressions results;
    Expressions operands;
    ir::Values subgraphs;  // One for each result, unless there is a `backward`.
    BackwardRule backward;
  };

  /// Whether this thread is inside a function that is being differentiated.
  static bool is_open();
  /// Whether any thread is inside such a function.
  static bool is_any_open();
  /// Whether a gradient that this thread is taking could flow through `x`.
  static bool is_tracked(const ExpressionPtr& x);
  /// Whether this thread is taking a gradient with respect to `x` itself.
  static bool is_variable(const ExpressionPtr& x);
  /// Offers an op to all tapes.
  static void record(const Entry& entry);

  /// Copies the elements of a tracked expression, so that `is_tracked_host_copy` recognises them.
  static Array track_host_copy(const ExpressionPtr& expression, const Array& elements);
  /// Whether `array` holds elements that a gradient of this thread would have to flow through.
  static bool is_tracked_host_copy(const Array& array);

  explicit Tape(const Expressions& variables);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  /// In topological order.
  std::vector<Entry> take_entries();

 private:
  /// Whether any tape that this thread opened `matches`.
  static bool any_own(const std::function<bool(const Tape&)>& matches);

  std::thread::id owner_ = std::this_thread::get_id();
  const Expressions variables_;
  // One global mutex guards the members below for all tapes.
  std::unordered_set<ExpressionPtr> tracked_;
  std::vector<Entry> entries_;
  std::vector<std::weak_ptr<const std::vector<std::byte>>> on_host_;
};

}  // namespace weft::detail
