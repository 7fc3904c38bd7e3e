#include "runtime/buffer_pool.h"

#include <algorithm>

namespace weft::runtime {
namespace {

constexpr std::string_view kLabel = "pool";

}  // namespace

device::BufferPtr BufferPool::acquire(int64_t bytes, device::Usage usage, device::Hint hint) {
  const int64_t size =
      std::max(bytes, std::min(device::size_class(bytes), device_.target().max_buffer_bytes));
  const auto found = free_.lower_bound({usage, size, 0});
  if (found != free_.lower_bound({usage, size + 1, 0})) return take(found);
  return device_.allocate(size, usage, hint);
}

void BufferPool::release(device::BufferPtr buffer) {
  const int64_t size = buffer->size();
  if (size > limit_bytes_) return;
  while (free_bytes_ + size > limit_bytes_) {
    take(std::ranges::min_element(free_, {}, [](const auto& e) { return e.second.released_at; }));
  }
  const Key key(buffer->usage(), size, buffer->id());
  free_.emplace(key, Entry{std::move(buffer), ++releases_});
  free_bytes_ += size;
  memory_.allocate(kLabel, size);
}

void BufferPool::clear() {
  while (!free_.empty()) take(free_.begin());
}

device::BufferPtr BufferPool::take(std::map<Key, Entry>::iterator entry) {
  device::BufferPtr buffer = std::move(entry->second.buffer);
  free_.erase(entry);
  free_bytes_ -= buffer->size();
  memory_.release(kLabel, buffer->size());
  return buffer;
}

}  // namespace weft::runtime
