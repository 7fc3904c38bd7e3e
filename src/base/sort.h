// A stable sort with one shared instantiation, as each of std::stable_sort's is kilobytes of code.
#pragma once

#include <functional>
#include <vector>

namespace weft {

/// Argsort: the numbers below `count`, stably sorted.
std::vector<size_t> sorted_positions(size_t count,
                                     const std::function<bool(size_t, size_t)>& is_before);

template <typename T, typename Compare, typename Key>
void sort_by(std::vector<T>& items, Compare compare, Key key) {
  const auto is_before = [&](size_t a, size_t b) {
    return compare(std::invoke(key, items[a]), std::invoke(key, items[b]));
  };
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const size_t i : sorted_positions(items.size(), is_before)) {
    sorted.push_back(std::move(items[i]));
  }
  items.swap(sorted);
}

}  // namespace weft
