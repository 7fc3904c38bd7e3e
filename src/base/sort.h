#pragma once

#include <functional>
#include <vector>

namespace weft {

/// The numbers below `count`, in a stable order.
std::vector<size_t> sorted_positions(size_t count,
                                     const std::function<bool(size_t, size_t)>& is_before);

/// As std::ranges::stable_sort, whose every instance is kilobytes of code. These share one.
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
