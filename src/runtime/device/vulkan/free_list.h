// FreeList: a best-fit allocator for the bytes of one block of memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace weft::device::vulkan {

class FreeList {
 public:
  explicit FreeList(int64_t size) : size_(size), gaps_{{0, size}} {}

  int64_t size() const { return size_; }
  bool is_unused() const { return taken_ == 0; }

  /// An offset that is a multiple of `alignment`, if there is room.
  std::optional<int64_t> take(int64_t size, int64_t alignment);
  void give_back(int64_t offset, int64_t size);

 private:
  int64_t size_;
  int64_t taken_ = 0;
  std::map<int64_t, int64_t> gaps_;  // From start to end. No two touch.
};

}  // namespace weft::device::vulkan
