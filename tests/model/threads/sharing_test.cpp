// Eight threads on one model or one device. CI also runs these under ThreadSanitizer.
#include <gmock/gmock.h>
#include <weft/weft.h>

#include <latch>

#include "support/backends.h"
#include "support/joining_thread.h"
#include "support/sample_models.h"

namespace weft::testing {
namespace {

constexpr int kThreads = 8;
constexpr int kRounds = 6;

/// Calls `work` with the number of each thread and each round. The threads start together.
void on_all_threads(const std::function<void(int thread, int round)>& work) {
  std::latch ready(kThreads);
  std::vector<JoiningThread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      ready.arrive_and_wait();
      for (int round = 0; round < kRounds; ++round) EXPECT_NO_THROW(work(thread, round));
    });
  }
}

class Sharing : public ::testing::TestWithParam<std::string> {
 protected:
  /// A model on the device under test, and on the reference.
  struct Twins {
    void expect_same(const NamedArrays& inputs, const RunOptions& options = {}) const {
      EXPECT_TRUE(
          arrays_close(model.run(inputs, options).at("y"), reference.run(inputs).at("y"), 1e-5));
    }

    Model model;
    Model reference;
  };

  Twins load(const OnnxBuilder& model) const {
    return {Model::load(model.bytes(), device_), Model::load(model.bytes(), cpu_)};
  }

  void TearDown() override {
    device_.trim();
    EXPECT_EQ(device_.memory().current_bytes(), 0) << device_.memory().report();
  }

  const Device device_ = Device::open(GetParam(), {.on_warning = [](std::string_view) {}});
  const Device cpu_ = Device::open("cpu");
};

TEST_P(Sharing, AModelThatCompilesForEachShape) {
  const Twins twins = load(embedding_model("n"));
  on_all_threads([&](int thread, int round) {
    twins.expect_same(embedding_inputs(1 + thread * (round + 1)));
    const Tensor ids(embedding_inputs(4).at("ids"), device_);
    const Tensor y = twins.model.run(NamedTensors{{"ids", ids}}).at("y");
    EXPECT_TRUE(arrays_close(y.to_array(), twins.reference.run(embedding_inputs(4)).at("y"), 1e-5));
  });
}

TEST_P(Sharing, AModelInStagesWhoseRunsAreCancelled) {
  const Twins twins = load(doubling_model());
  on_all_threads([&](int thread, int round) {
    int left = 3 * thread + round;
    EXPECT_THAT([&] { twins.model.run(doubling_inputs(0), {[&] { return left-- == 0; }}); },
                ::testing::Throws<Error>(::testing::Property(&Error::kind, ErrorKind::Cancelled)));
    twins.expect_same(doubling_inputs(static_cast<float>(1 + thread)), {[] { return false; }});
  });
}

TEST_P(Sharing, AModelBetweenStreams) {
  const Twins twins = load(appending_model());
  std::vector<std::pair<Stream, Stream>> streams;
  for (int i = 0; i < kThreads; ++i) streams.emplace_back(twins.model, twins.reference);
  on_all_threads([&](int thread, int round) {
    const NamedArrays inputs = appending_inputs(round == 0 ? 250 : 2, thread * kRounds + round);
    auto& [stream, reference] = streams[thread];
    EXPECT_TRUE(arrays_close(stream.run(inputs).at("y"), reference.run(inputs).at("y")));
  });
}

TEST_P(Sharing, ADeviceBetweenTensors) {
  const Tensor shared = arange(16, DType::I32, device_) * 2;  // Pending, for whoever comes first.
  std::vector<Tensor> sums;
  for (int i = 0; i < kThreads; ++i) sums.push_back(zeros({}, DType::I32, device_));
  on_all_threads([&](int thread, int round) {
    if (round == 1) shared.realize();
    sums[thread] += max(shared);
    EXPECT_EQ(sums[thread].item<int32_t>(), 30 * (round + 1));
  });
}

TEST_P(Sharing, ADeviceBetweenLoadsRunsAndMeasurements) {
  const Twins twins = load(embedding_model("n"));
  on_all_threads([&](int thread, int round) {
    load(embedding_model(3, 8, thread)).expect_same(embedding_inputs(3));
    twins.expect_same(embedding_inputs(5));
    EXPECT_GE(twins.model.statistics().peak_bytes, twins.model.statistics().weight_bytes);
    if (thread == round) device_.trim();
    if (thread == 0) device_.monitor().set_enabled(round % 2 == 0);
    if (thread == 1) {
      EXPECT_THAT(device_.monitor().report(), ::testing::HasSubstr("total ms"));
    }
    if (thread == 2) {
      EXPECT_THAT(device_.memory().report(), ::testing::HasSubstr("total"));
    }
    if (thread == 3) {
      EXPECT_FALSE(twins.model.explain({{"ids", {5}}}).kernels.empty());
    }
  });
}

TEST_P(Sharing, NothingButTheDriver) {
  on_all_threads([&](int thread, int round) {
    if (round > 0) return;
    const Array array = random_array(DType::I32, {64}, thread);
    EXPECT_TRUE(arrays_close((-(-Tensor(array, Device::open(GetParam())))).to_array(), array));
  });
}

INSTANTIATE_TEST_SUITE_P(On, Sharing, ::testing::ValuesIn([] {
                           std::vector<std::string> all = backends_under_test();
                           all.emplace_back("cpu");
                           return all;
                         }()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weft::testing
