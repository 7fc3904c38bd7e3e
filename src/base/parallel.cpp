#include "base/parallel.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <list>
#include <memory>
#include <thread>
#include <vector>

namespace weft {
namespace {

/// A thread that does `work`, unless it is destroyed before it starts. On a busy host a new thread
/// waits milliseconds for a core, and its owner must not wait with it.
class HelperThread {
 public:
  explicit HelperThread(std::function<void()> work)
      : thread_([is_claimed = is_claimed_, work = std::move(work)] {
          if (!is_claimed->exchange(true)) work();
        }) {}
  HelperThread(const HelperThread&) = delete;
  HelperThread& operator=(const HelperThread&) = delete;
  ~HelperThread() { is_claimed_->exchange(true) ? thread_.join() : thread_.detach(); }

 private:
  // Set by whichever comes first: the thread's start, or the destructor.
  std::shared_ptr<std::atomic<bool>> is_claimed_ = std::make_shared<std::atomic<bool>>();
  std::thread thread_;
};

}  // namespace

int host_threads() {
  static const int count = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return count;
}

void parallel_for(size_t count, const std::function<void(size_t)>& work,
                  const std::function<void(size_t)>& on_progress) {
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto drain = [&](bool reports) {
    try {
      for (size_t i = next++; i < count && !failed; i = next++) {
        work(i);
        const size_t finished = ++done;
        if (reports && finished < count) on_progress(finished);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  {
    std::list<HelperThread> helpers;
    const size_t threads = std::min<size_t>(count, host_threads());
    for (size_t i = 1; i < threads; ++i) helpers.emplace_back([&] { drain(false); });
    drain(on_progress != nullptr);
  }
  if (failure) std::rethrow_exception(failure);
  if (on_progress) on_progress(count);
}

void copy_bytes(std::span<const std::byte> from, std::byte* to,
                const std::function<void(size_t)>& on_progress) {
  // Copying less than this takes about as long as starting and joining a thread.
  constexpr size_t kSmallestShare = size_t{1} << 20;
  constexpr size_t kMaxThreads = 6;
  constexpr size_t kPiece = kSmallestShare / 4;
  const size_t threads = std::min(from.size() / kSmallestShare, kMaxThreads);
  if (threads <= 1) {
    if (!from.empty()) std::memcpy(to, from.data(), from.size());
    return;
  }

  std::vector<std::atomic<bool>> has_arrived((from.size() + kPiece - 1) / kPiece);
  std::atomic<size_t> next = 0;
  size_t reported = 0;
  const std::thread::id caller = std::this_thread::get_id();
  parallel_for(threads, [&](size_t) {
    for (size_t i = next++; i < has_arrived.size(); i = next++) {
      const size_t begin = i * kPiece;
      std::memcpy(to + begin, from.data() + begin, std::min(kPiece, from.size() - begin));
      has_arrived[i] = true;
      if (!on_progress || std::this_thread::get_id() != caller) continue;
      while (reported + 1 < has_arrived.size() && has_arrived[reported]) ++reported;
      on_progress(reported * kPiece);
    }
  });
}

}  // namespace weft
