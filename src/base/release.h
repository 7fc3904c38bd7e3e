// Destroys long chains of shared_ptr without recursion, which would overflow the stack.
#pragma once

#include <algorithm>
#include <iterator>
#include <memory>
#include <vector>

namespace weft {

/// Call this from the destructor of a T that owns other Ts. The outermost destructor releases them
/// all in a loop, and the inner ones hand their children over to it.
template <typename T>
void release_iteratively(std::vector<std::shared_ptr<T>>& owned) {
  thread_local std::vector<std::shared_ptr<T>>* pending = nullptr;
  if (pending != nullptr) {
    std::ranges::move(owned, std::back_inserter(*pending));
    return;
  }
  pending = &owned;
  while (!owned.empty()) {
    const std::shared_ptr<T> last = std::move(owned.back());
    owned.pop_back();
  }
  pending = nullptr;
}

}  // namespace weft
