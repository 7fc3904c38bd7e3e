#include "device/parallel.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <thread>
#include <vector>

namespace weft::device {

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
    std::vector<std::jthread> helpers;
    const size_t threads = std::min<size_t>(count, host_threads());
    for (size_t i = 1; i < threads; ++i) helpers.emplace_back(drain, false);
    drain(on_progress != nullptr);
  }
  if (failure) std::rethrow_exception(failure);
  if (on_progress) on_progress(count);
}

void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  // Less than this is copied in about the time that it takes to start and join a thread.
  constexpr size_t kSmallestPart = size_t{1} << 20;
  constexpr size_t kMostParts = 6;
  const size_t parts = std::clamp<size_t>(from.size() / kSmallestPart, 1, kMostParts);
  parallel_for(parts, [&](size_t part) {
    const size_t begin = from.size() * part / parts;
    const size_t end = from.size() * (part + 1) / parts;
    if (begin < end) std::memcpy(to + begin, from.data() + begin, end - begin);
  });
}

}  // namespace weft::device
