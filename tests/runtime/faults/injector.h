#pragma once

#include <atomic>
#include <cstdint>

namespace weft::testing {

enum class Fault {
  BriefShortage,  // One call finds no memory.
  Shortage,       // Every call does, until the error has reached the user.
  Loss,           // For good.
  Cancellation,   // One `should_stop` says true.
};

/// Decides which calls fail. Threads that compile side by side may ask at once.
class Injector {
 public:
  /// The fault strikes the call that comes after `calls` others.
  void arm(Fault fault, int64_t calls) {
    fault_ = fault;
    countdown_ = calls;
    has_struck_ = is_failing_ = false;
  }
  void disarm() { arm(fault_, -1); }

  Fault fault() const { return fault_; }
  bool has_struck() const { return has_struck_; }
  bool is_lost() const { return is_failing_ && fault_ == Fault::Loss; }
  /// Ends a shortage.
  void relieve() { is_failing_ = is_lost(); }

  /// For a call that could fail in these ways: whether it does.
  bool loses() { return fault_ == Fault::Loss && strikes(); }
  bool cancels() { return fault_ == Fault::Cancellation && strikes(); }
  bool runs_short() {
    return (fault_ == Fault::BriefShortage || fault_ == Fault::Shortage) && strikes();
  }

 private:
  bool strikes() {
    if (countdown_-- != 0) return is_failing_;
    is_failing_ = fault_ == Fault::Shortage || fault_ == Fault::Loss;
    has_struck_ = true;
    return true;
  }

  Fault fault_ = Fault::Loss;
  std::atomic<int64_t> countdown_ = -1;
  std::atomic<bool> has_struck_ = false;
  std::atomic<bool> is_failing_ = false;
};

/// The one that patched entry points can reach.
inline Injector injector;

}  // namespace weft::testing
