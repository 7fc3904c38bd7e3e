#include "runtime/buffer_pool.h"

#include <gtest/gtest.h>

namespace weft::runtime {
namespace {

using device::Hint;
using device::kStorage;
using device::kUniforms;
using device::Usage;

/// Does nothing but allocate.
class AllocatingDevice final : public device::Device {
 public:
  device::BufferPtr allocate(int64_t size, Usage usage, Hint) override {
    return std::make_shared<device::Buffer>(size, usage);
  }

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }
  std::vector<device::ProgramPtr> compile(std::span<const device::ProgramSource>,
                                          const std::function<void(size_t)>&) override {
    return {};
  }
  device::BindingPtr bind(const device::ProgramPtr&, std::span<const device::Range>) override {
    return {};
  }
  device::BatchPtr record(std::vector<device::Command>) override { return {}; }
  void write(const device::BufferPtr&, int64_t, std::span<const std::byte>) override {}
  void submit(const device::BatchPtr&) override {}
  bool has_timestamps() const override { return false; }
  void submit_timed(const device::BatchPtr&, device::TimingCallback) override {}
  void read(const device::BufferPtr&, int64_t, std::span<std::byte>,
            device::ReadCallback) override {}
  void flush() override {}
  void poll(bool) override {}
  void trim() override {}

 private:
  DeviceInfo info_;
  Target target_{.max_buffer_bytes = 7168};
};

class BufferPoolTest : public ::testing::Test {
 protected:
  /// The id of a buffer that is acquired and released at once.
  uint64_t borrow(int64_t bytes, Usage usage = kStorage) {
    device::BufferPtr buffer = pool_.acquire(bytes, usage, Hint::None);
    const uint64_t id = buffer->id();
    pool_.release(std::move(buffer));
    return id;
  }

  AllocatingDevice device_;
  MemoryTracker memory_;
  BufferPool pool_{device_, memory_, 3072};
};

TEST_F(BufferPoolTest, ReusesABufferOfTheSameClassAndUsage) {
  const uint64_t first = borrow(300);
  EXPECT_EQ(borrow(512), first);
  EXPECT_NE(borrow(256), first);
  EXPECT_NE(borrow(512, kUniforms), first);
  EXPECT_EQ(pool_.free_count(), 3);
  EXPECT_EQ(memory_.current_bytes(), 1280);

  pool_.clear();
  EXPECT_EQ(pool_.free_count(), 0);
  EXPECT_EQ(memory_.current_bytes(), 0);
}

TEST_F(BufferPoolTest, ReusesABufferWhateverTheHint) {
  const uint64_t first = borrow(512);
  EXPECT_EQ(pool_.acquire(512, kStorage, Hint::Growing)->id(), first);
}

TEST_F(BufferPoolTest, DropsTheLongestUnusedBeyondItsLimit) {
  const uint64_t large = borrow(2048);
  const uint64_t stale = borrow(1024);
  borrow(2048);
  borrow(512);
  borrow(4096);  // More than the limit by itself.
  EXPECT_EQ(pool_.free_bytes(), 2560);
  EXPECT_EQ(borrow(2048), large);
  EXPECT_NE(borrow(1024), stale);
}

TEST_F(BufferPoolTest, RoundsUpToNoMoreThanTheLargestBuffer) {
  EXPECT_EQ(pool_.acquire(7000, kStorage, Hint::None)->size(), 7168);
}

}  // namespace
}  // namespace weft::runtime
