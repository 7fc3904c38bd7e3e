// Values that are larger than one binding, on a device whose bindings are tiny.
#include <gmock/gmock.h>
#include <weft/weft.h>

#include "engine/gpu_engine.h"
#include "runtime/device/webgpu/backend.h"
#include "support/arrays.h"
#include "support/errors.h"
#include "support/forwarding_device.h"
#include "support/onnx_builder.h"
#include "tensor/context.h"
#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kSegmentFloats = 256;
constexpr int kBufferFloats = 2 * kSegmentFloats;  // So that most tests also split their tensors.

/// The real device, but it claims less and holds the runtime to that.
class NarrowDevice final : public ForwardingDevice {
 public:
  NarrowDevice() : ForwardingDevice(device::webgpu::open({.full_limits = false})) {}

  const Target& target() const override { return target_; }

  device::BufferPtr allocate(int64_t size, device::Usage usage, device::Hint hint) override {
    EXPECT_LE(size, target_.max_buffer_bytes);
    return ForwardingDevice::allocate(size, usage, hint);
  }
  device::BindingPtr bind(const device::ProgramPtr& program,
                          std::span<const device::Range> ranges) override {
    for (const device::Range& range : ranges) EXPECT_LE(range.size, target_.max_binding_bytes);
    return ForwardingDevice::bind(program, ranges);
  }

 private:
  Target target_{.max_binding_bytes = kSegmentFloats * sizeof(float),
                 .max_buffer_bytes = kBufferFloats * sizeof(float)};
};

class Segments : public ::testing::Test {
 protected:
  void compare(const std::function<void(Cases&)>& list) { compare_with_cpu(list, device_); }

  Device device_ = detail::TensorContext::make_device(
      std::make_shared<engine::GpuEngine>(std::make_unique<NarrowDevice>()));
};

TEST_F(Segments, EachTemplateReadsAndWritesThem) {
  compare([](Cases& c) {
    c.check(c.random({24, 28}) * 2);
    c.check(transpose(c.random({25, 27})) + 1);
    c.check(softmax(c.random({5, 140})));
    c.check(cumsum(c.random({3, 201}), 1));
    c.check(matmul(c.random({20, 24}), c.random({24, 20})));
    c.check(attention(c.random({2, 20, 8}), c.random({2, 20, 8}), c.random({2, 20, 8})));
    c.check(take(c.random({35, 20}), c.given<int64_t>({4}, {34, 12, 0, -10}), 0));
  });
}

TEST_F(Segments, VectorsMayStraddleThem) {
  compare([](Cases& c) { c.check(slice(c.random({600}), 0, 2, 598) + 1); });
}

TEST_F(Segments, HoldPackedAndWideTypes) {
  compare([](Cases& c) {
    c.check(c.random({2052}, DType::U8) + 1);
    c.check(c.random({2051}, DType::I8) + 1);
    c.check(flip(c.random({1025}, DType::F16)));
    c.check(c.random({300}, DType::I64) * 0x123456789);
  });
}

TEST_F(Segments, FusionKeepsToTheBindingBudget) {
  compare([](Cases& c) {
    Tensor total = matmul(c.random({20, 4}), c.random({4, 20}));
    for (int i = 0; i < 9; ++i) total = total + c.random({20, 20});
    c.check(total);
  });
}

TEST_F(Segments, ServeUpdatesInPlaceAndSubBuffers) {
  compare([](Cases& c) {
    Tensor state = c.random({10, 64});
    state += 1;
    state.realize();
    const Tensor rows = slice(state, 0, 1, 10);
    rows.realize();
    c.check(rows * 3);
  });
}

TEST_F(Segments, ModelPinsTheSizesThatOutgrowOne) {
  const auto bytes = OnnxBuilder()
                         .input("ids", DType::I64, {"count"})
                         .initializer("table", random_array(DType::F32, {101, 6}, 1))
                         .initializer("w", random_array(DType::F32, {6, 6}, 2))
                         .node("Neg", {"table"}, {"folded"})
                         .node("Gather", {"folded", "ids"}, {"rows"})
                         .node("MatMul", {"rows", "w"}, {"y"})
                         .output("y")
                         .bytes();
  const Model model = Model::load(bytes, device_);
  const Model reference = Model::load(bytes, cpu_device());
  const auto check_at = [&](int64_t count) {
    const NamedArrays inputs{{"ids", random_array(DType::I64, {count}, count)}};
    EXPECT_TRUE(arrays_close(model.run(inputs).at("y"), reference.run(inputs).at("y"), 1e-5));
    EXPECT_EQ(std::ssize(model.explain({{"ids", {count}}}).kernels), model.statistics().dispatches);
  };
  // All are of one shape class, but from 43 rows on the result takes two windows.
  for (const int count : {21, 43, 63}) check_at(count);
  const int64_t programs = model.statistics().programs;
  for (const int count : {42, 43, 22, 63}) check_at(count);
  EXPECT_EQ(model.statistics().programs, programs);
}

TEST_F(Segments, WhatCannotFitIsRefused) {
  const auto error_for = [&](int64_t length) {
    return error_of(
        [&] { (Tensor(random_array(DType::F32, {length}, 1), device_) + 1).realize(); });
  };
  EXPECT_EQ(error_for(4 * kSegmentFloats), "(no error)");
  EXPECT_THAT(error_for(4 * kSegmentFloats + 1),
              HasSubstr("do not fit in the device's 8 bindings of 1024 bytes"));
  EXPECT_THAT(error_of([&] { zeros({9 * kSegmentFloats}, DType::F32, device_).realize(); }),
              HasSubstr("do not fit in the device's 8 bindings"));
  EXPECT_THAT(error_for(7 * kSegmentFloats + 1),
              HasSubstr("takes 7172 bytes, but a tensor on the device takes at most 7168"));
}

}  // namespace
}  // namespace weft::testing
