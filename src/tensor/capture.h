// Capture traces a function for its graph alone. While a Capture lives, its thread sees a
// placeholder in each older tensor, and assignments are recorded instead of performed.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "tensor/expression.h"

namespace weft::detail {

class Capture {
 public:
  /// An argument, or a tensor that was made before the capture.
  struct External {
    std::shared_ptr<TensorState> tensor;
    ExpressionPtr placeholder;
    ExpressionPtr current;

    bool is_assigned() const { return current != placeholder; }
  };

  /// An external bool that steers the function, such as a module's training mode.
  struct Flag {
    std::weak_ptr<bool> place;
    std::optional<bool> read;     // Set if the function read the flag before writing it.
    std::optional<bool> written;  // The last value that the function wrote, if any.
  };

  /// Suspends this thread's capture for a scope.
  class Pause {
   public:
    Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause();

   private:
    Capture* paused_;
  };

  /// This thread's capture, or null.
  static Capture* current();

  /// Access a flag, and record the access in this thread's capture, if there is one.
  static bool read_flag(const std::shared_ptr<bool>& place);
  static void set_flag(const std::shared_ptr<bool>& place, bool value);

  Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  /// Gives the placeholders their values, so that what was made from them stays usable.
  ~Capture();

  /// The tensor's expression as seen inside the capture.
  ExpressionPtr& expression_of(const std::shared_ptr<TensorState>& tensor);
  void note_made(const std::shared_ptr<TensorState>& tensor);

  /// Stops capturing on this thread.
  void stop();
  /// In order of first use.
  const std::deque<External>& externals() const { return externals_; }
  const std::vector<Flag>& flags() const { return flags_; }
  /// The tensors that were made during the capture and are still referenced.
  std::vector<Tensor> survivors() const;
  /// Applies the assignments to external tensors. Without a commit, or if an index is out of range,
  /// the destructor undoes all assignments.
  void commit(const Expressions& results);

 private:
  struct Made {
    std::weak_ptr<TensorState> tensor;  // Also keeps the address from being reused.
    ExpressionPtr first;
  };

  Flag& flag_at(const std::shared_ptr<bool>& place);

  std::vector<Flag> flags_;
  std::deque<External> externals_;
  std::unordered_map<const TensorState*, External*> external_of_;
  std::unordered_set<const TensorState*> is_made_;
  std::vector<Made> made_;
  bool settled_ = false;
};

}  // namespace weft::detail
