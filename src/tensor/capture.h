#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "tensor/expression.h"

namespace weft::detail {

/// While it lives, this thread sees a placeholder in each tensor that was made earlier, and its
/// assignments stay here. So a function can be run for its graph alone.
class Capture {
 public:
  /// A tensor from outside, or an argument.
  struct Outer {
    std::shared_ptr<TensorState> tensor;
    ExpressionPtr placeholder;
    ExpressionPtr present;

    bool is_assigned() const { return present != placeholder; }
  };

  /// A bool from outside that decides what the function does, as a module's mode does.
  struct Flag {
    std::weak_ptr<bool> place;
    std::optional<bool> found;  // If it was read before it was set.
    std::optional<bool> left;   // If it was set.
  };

  /// While it lives, this thread has no capture.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Capture* paused_;
  };

  /// This thread's, or null.
  static Capture* current();

  /// These read and set a flag, and tell this thread's capture, if there is one.
  static bool read_flag(const std::shared_ptr<bool>& place);
  static void set_flag(const std::shared_ptr<bool>& place, bool value);

  Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  /// Gives the placeholders their values, so that what was made from them stays usable.
  ~Capture();

  /// What this thread takes for the tensor's expression.
  ExpressionPtr& expression_of(const std::shared_ptr<TensorState>& tensor);
  void note_made(const std::shared_ptr<TensorState>& tensor);

  /// Ends the effect on this thread.
  void stop();
  /// In the order in which they were first used.
  const std::deque<Outer>& outers() const { return outers_; }
  const std::vector<Flag>& flags() const { return flags_; }
  /// The tensors that were made meanwhile, and that something still refers to.
  std::vector<Tensor> survivors() const;
  /// Makes the assignments to outer tensors real. Else, or if an index is out of range, all
  /// assignments are undone in the end.
  void commit(const Expressions& results);

 private:
  struct Made {
    std::weak_ptr<TensorState> tensor;  // It also keeps the key's address from being reused.
    ExpressionPtr first;
  };

  Flag& flag_at(const std::shared_ptr<bool>& place);

  std::vector<Flag> flags_;
  std::deque<Outer> outers_;
  std::unordered_map<const TensorState*, Outer*> outer_of_;
  std::unordered_set<const TensorState*> is_made_;
  std::vector<Made> made_;
  bool settled_ = false;
};

}  // namespace weft::detail
