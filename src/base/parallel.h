// Parallel loops and copies on the host's threads.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

namespace weft {

/// How many threads this process can run at once.
int host_threads();

/// Calls `work` with each index below `count`, on several threads. `on_progress`, if set, gets the
/// number done, on the calling thread. The first exception stops the rest and is thrown again.
void parallel_for(size_t count, const std::function<void(size_t)>& work,
                  const std::function<void(size_t)>& on_progress = {});

/// A memcpy that splits a large copy between a few threads, as one cannot saturate the memory bus.
/// `on_progress`, if set, gets the length of the prefix copied so far. It is called on the calling
/// thread, while the copy is unfinished.
void copy_bytes(std::span<const std::byte> from, std::byte* to,
                const std::function<void(size_t)>& on_progress = {});

}  // namespace weft
