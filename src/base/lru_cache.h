// A small cache that evicts the least recently used entry.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <utility>

namespace weft {

/// Entries are found by a predicate, not by a key, so a search is linear from the most recent.
template <typename Entry>
class LruCache {
 public:
  explicit LruCache(size_t capacity) : capacity_(capacity) {}

  /// The first entry that `matches`, or null.
  template <typename Matches>
  Entry* find(const Matches& matches) {
    const auto found = std::ranges::find_if(entries_, matches);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &*found;
  }

  /// Evicts only after `entry` is built, so that `entry` can share the oldest one's resources.
  Entry& add(Entry entry) {
    entries_.push_front(std::move(entry));
    if (entries_.size() > capacity_) entries_.pop_back();
    return entries_.front();
  }

  /// The first entry that `matches`, or else a new one from `make`.
  template <typename Matches, typename Make>
  Entry& get(const Matches& matches, const Make& make) {
    Entry* found = find(matches);
    return found != nullptr ? *found : add(make());
  }

  void remove(const Entry& entry) { entries_.remove(entry); }
  void remove_if(const auto& matches) { entries_.remove_if(matches); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  void clear() { entries_.clear(); }
  size_t size() const { return entries_.size(); }

 private:
  size_t capacity_;
  std::list<Entry> entries_;
};

}  // namespace weft
