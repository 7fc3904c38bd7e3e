#include <gmock/gmock.h>
#include <weft/weft.h>

#include "engine/gpu_engine.h"
#include "runtime/device/vulkan/backend.h"
#include "support/arrays.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/forwarding_device.h"
#include "support/onnx_builder.h"
#include "tensor/context.h"

namespace weft {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using weft::testing::arrays_close;
using weft::testing::error_of;
using weft::testing::OnnxBuilder;
using weft::testing::random_array;

/// Appends x to a cache, and gives the largest element of each of its columns.
OnnxBuilder appending(DType dtype, int width) {
  return OnnxBuilder()
      .input("x", dtype, {"batch", "new", width})
      .input("past", dtype, {"batch", "old", width})
      .integers("axes", {1})
      .node("Concat", {"past", "x"}, {"present"}, {{"axis", 1}})
      .node("ReduceMax", {"present", "axes"}, {"y"})
      .output("y")
      .output("present");
}

/// Grouped-query attention, as published decoders have it.
OnnxBuilder decoder() {
  return OnnxBuilder()
      .input("qkv", DType::F32, {"batch", "new", 64})
      .input("mask", DType::I32, {"batch", "total"})
      .input("past_key_values.0.key", DType::F32, {"batch", 2, "old", 8})
      .input("past_key_values.0.value", DType::F32, {"batch", 2, "old", 8})
      .integers("axes", {1})
      .initializer("one", Array({}, std::vector<int32_t>{1}))
      .node("ReduceSum", {"mask", "axes"}, {"lengths"}, {{"keepdims", 0}})
      .node("Sub", {"lengths", "one"}, {"last"})
      .node("Shape", {"mask"}, {"wide_total"}, {{"start", 1}})
      .node("Cast", {"wide_total"}, {"total"}, {{"to", 6}})
      .node("com.microsoft.GroupQueryAttention",
            {"qkv", "", "", "past_key_values.0.key", "past_key_values.0.value", "last", "total"},
            {"y", "present.0.key", "present.0.value"}, {{"num_heads", 4}, {"kv_num_heads", 2}})
      .output("y")
      .output("present.0.key")
      .output("present.0.value");
}

/// Counts how often each id has come, and so carries a value that does not grow.
OnnxBuilder counter() {
  return OnnxBuilder()
      .input("id", DType::I64, {})
      .input("table", DType::F32, {2, 2})
      .input("before", DType::F32, {2})
      .node("Gather", {"table", "id"}, {"row"})
      .node("Add", {"before", "row"}, {"after"})
      .node("Neg", {"after"}, {"y"})
      .output("y")
      .output("after");
}

Array id(int64_t value) { return {{}, std::vector{value}}; }

class Streams : public ::testing::TestWithParam<std::string> {
 protected:
  Device device_ = Device::open(GetParam());
  const bool grows_in_place_ = GetParam() != "gl";
};

TEST_P(Streams, ACacheOfAnyTypeOutgrowsItsRoom) {
  for (const auto& [dtype, width] : {std::pair{DType::F32, 4}, {DType::F16, 3}, {DType::I64, 1}}) {
    Stream stream(Model::load(appending(dtype, width).bytes(), device_));
    const Model reference = Model::load(appending(dtype, width).bytes(), Device::open("cpu"));
    Array past(dtype, {2, 0, width}, {});
    for (const int64_t count : {1, 1, 251, 1, 1, 1, 1, 1}) {
      const Array x = random_array(dtype, {2, count, width}, past.size());
      const NamedArrays expected = reference.run({{"x", x}, {"past", past}});
      EXPECT_TRUE(arrays_close(stream.run({{"x", x}}).at("y"), expected.at("y")));
      past = expected.at("present");
    }
    EXPECT_TRUE(arrays_close(stream.state().at("past"), past));
    EXPECT_EQ(stream.copied_bytes(), grows_in_place_ ? 0 : std::ssize(past.bytes()));
  }
}

TEST_P(Streams, DecodeAPaddedBatchWithOneSetOfPrograms) {
  const Model model = Model::load(decoder().bytes(), device_);
  const Model reference = Model::load(decoder().bytes(), Device::open("cpu"));
  Stream stream(model);
  const Array empty(DType::F32, {2, 2, 0, 8}, {});
  NamedArrays past{{"past_key_values.0.key", empty}, {"past_key_values.0.value", empty}};
  int64_t programs = 0;
  for (int64_t total = 5; total < 70; ++total) {
    std::vector<int32_t> mask(2 * total, 1);
    mask[3] = mask[4] = 0;  // The first prompt is two tokens shorter.
    NamedArrays inputs{{"qkv", random_array(DType::F32, {2, total == 5 ? 5 : 1, 64}, total)},
                       {"mask", Array({2, total}, mask)}};
    const Array y = stream.run(inputs).at("y");
    inputs.merge(past);
    const NamedArrays expected = reference.run(inputs);
    ASSERT_TRUE(arrays_close(y, expected.at("y"), 1e-5)) << total;
    past = {{"past_key_values.0.key", expected.at("present.0.key")},
            {"past_key_values.0.value", expected.at("present.0.value")}};
    if (total == 6) programs = model.statistics().programs;
  }
  EXPECT_EQ(model.statistics().programs, programs);
  EXPECT_EQ(stream.copied_bytes() == 0, grows_in_place_);
}

TEST_P(Streams, AForkGoesItsOwnWay) {
  const Model model = Model::load(appending(DType::F32, 1).bytes(), device_);
  const auto step = [](Stream& stream, float x) {
    stream.run({{"x", Array({1, 1, 1}, std::vector{x})}});
  };
  Stream stream(model);
  for (const float x : {1, 2, 3}) step(stream, x);
  Stream fork(model, {.initial = stream.state()});
  step(stream, 4);
  step(fork, 5);
  EXPECT_THAT(stream.state().at("past").to_vector<float>(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(fork.state().at("past").to_vector<float>(), ElementsAre(1, 2, 3, 5));
  fork.reset();
  step(fork, 6);
  EXPECT_THAT(fork.state().at("past").to_vector<float>(), ElementsAre(1, 2, 3, 6));
}

TEST_P(Streams, ARunThatFailsDoesNotCount) {
  Stream stream(
      Model::load(counter().bytes(), device_),
      {{{"after", "before"}}, {{"table", Array({2, 2}, std::vector<float>{1, 0, 0, 1})}}});
  stream.run({{"id", id(1)}});
  EXPECT_THAT(error_of([&] { stream.run({{"id", id(2)}}); }), HasSubstr("row_node"));
  EXPECT_THAT(stream.run({{"id", id(1)}}).at("y").to_vector<float>(), ElementsAre(0, -2));
}

TEST_P(Streams, TakeAndGiveTensorsOnTheDevice) {
  Stream stream(
      Model::load(counter().bytes(), device_),
      {{{"after", "before"}}, {{"table", Array({2, 2}, std::vector<float>{1, 0, 0, 1})}}});
  const auto step = [&](int64_t row) {
    return stream.run(NamedTensors{{"id", Tensor(id(row), device_)}}).at("y");
  };
  const Tensor first = step(1);
  EXPECT_THAT(step(0).to_vector<float>(), ElementsAre(-1, -1));
  EXPECT_THAT(first.to_vector<float>(), ElementsAre(0, -1));

  step(2);  // Nothing waits for it, so its error stays in the state.
  EXPECT_THAT(error_of([&] { step(0).to_array(); }), HasSubstr("row_node"));
  stream.reset();
  EXPECT_THAT(step(0).to_vector<float>(), ElementsAre(-1, 0));
}

INSTANTIATE_TEST_SUITE_P(On, Streams, ::testing::ValuesIn(testing::backends_under_test()),
                         [](const auto& info) { return info.param; });

/// Counts what is copied from buffer to buffer, as an executor does with one that is shared.
class CopyCounter final : public testing::ForwardingDevice {
 public:
  explicit CopyCounter(int& copies) : ForwardingDevice(device::vulkan::open()), copies_(copies) {}

  device::BatchPtr record(std::vector<device::Command> commands) override {
    for (const device::Command& command : commands) {
      if (std::holds_alternative<device::Copy>(command)) ++copies_;
    }
    return ForwardingDevice::record(std::move(commands));
  }

 private:
  int& copies_;
};

TEST(Stream, WritesANewTokenIntoTheBufferThatItHas) {
  int copies = 0;
  const Device device = detail::TensorContext::make_device(
      std::make_shared<engine::GpuEngine>(std::make_unique<CopyCounter>(copies)));
  Stream stream(Model::load(appending(DType::F32, 64).bytes(), device));
  const auto step = [&] { stream.run({{"x", random_array(DType::F32, {1, 1, 64}, 1)}}); };
  for (int i = 0; i < 5; ++i) step();
  device.trim();
  device.memory().reset();
  const int64_t with_one_cache = device.memory().current_bytes();
  for (int i = 0; i < 2; ++i) step();
  EXPECT_EQ(copies, 0);
  constexpr int64_t kCacheBytes = 256 * 64 * sizeof(float);
  EXPECT_LT(device.memory().peak_bytes(), with_one_cache + kCacheBytes);
}

TEST(Stream, NamesWhatIsWrong) {
  const Model model = Model::load(counter().bytes(), Device::open("cpu"));
  const auto refusal = [&](const StreamOptions& options, const NamedArrays& inputs = {}) {
    return error_of([&] { Stream(model, options).run(inputs); });
  };
  const StreamOptions options{{{"after", "before"}}};
  EXPECT_THAT(refusal({}), HasSubstr("say which outputs are carried"));
  EXPECT_THAT(refusal({{{"later", "before"}}}), HasSubstr("no output 'later'"));
  EXPECT_THAT(refusal({{{"after", "before"}, {"y", "before"}}}), HasSubstr("several outputs"));
  EXPECT_THAT(refusal(options, {{"id", id(0)}}), HasSubstr("'table'"));
  EXPECT_THAT(refusal(options, {{"before", id(0)}}), HasSubstr("holds input 'before'"));
}

}  // namespace
}  // namespace weft
