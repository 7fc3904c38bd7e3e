#pragma once

#include <thread>

namespace weft::testing {

/// As std::jthread, which Apple's libc++ lacks.
struct JoiningThread : std::thread {
  using std::thread::thread;
  JoiningThread(JoiningThread&&) = default;
  ~JoiningThread() {
    if (joinable()) join();
  }
};

}  // namespace weft::testing
