#pragma once

#include <cstddef>
#include <list>
#include <utility>

namespace weft::runtime {

/// Keeps the few entries that were used last. A search is linear, from the latest.
template <typename Entry>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// The first entry that `matches`, or else the one that `make` gives. An entry is evicted only
  /// after its successor is made, so the two can share what they hold.
  template <typename Matches, typename Make>
  Entry& get(const Matches& matches, const Make& make) {
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (!matches(*entry)) continue;
      entries_.splice(entries_.begin(), entries_, entry);
      return *entry;
    }
    entries_.push_front(make());
    if (entries_.size() > capacity_) entries_.pop_back();
    return entries_.front();
  }

  void clear() { entries_.clear(); }

 private:
  size_t capacity_;
  std::list<Entry> entries_;
};

}  // namespace weft::runtime
