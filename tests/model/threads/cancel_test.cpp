#include <gmock/gmock.h>
#include <weft/weft.h>

#include <latch>

#include "support/backends.h"
#include "support/joining_thread.h"
#include "support/sample_models.h"

namespace weft::testing {
namespace {

auto is_cancelled() {
  return ::testing::Throws<Error>(::testing::Property(&Error::kind, ErrorKind::Cancelled));
}

/// Says true once it has been asked `count` times.
RunOptions stop_after(int count) {
  return {[count]() mutable { return count-- <= 0; }};
}

/// A thread that stays within a run or a load until the end of the scope.
class Occupier {
 public:
  /// `work` must call its argument at least once.
  explicit Occupier(const std::function<void(const std::function<void()>&)>& work)
      : thread_([this, work] {
          work([this, is_first = true]() mutable {
            if (std::exchange(is_first, false)) arrived_.count_down();
            released_.wait();
          });
        }) {
    arrived_.wait();
  }
  Occupier(const Occupier&) = delete;
  Occupier& operator=(const Occupier&) = delete;
  ~Occupier() { released_.count_down(); }

 private:
  std::latch arrived_{1};
  std::latch released_{1};
  JoiningThread thread_;
};

/// Holds the device, as a load does while it uploads.
Occupier occupy(const Device& device) {
  return Occupier([&](const auto& stay) {
    const auto on_progress = [&](const Progress& progress) {
      if (progress.stage == "loading weights") stay();
    };
    Model::load(embedding_model(3).bytes(), device, {.on_progress = on_progress});
  });
}

class Cancelling : public ::testing::TestWithParam<std::string> {
 protected:
  const Device device_ = Device::open(GetParam());
};

TEST_P(Cancelling, EndsAnEndlessLoopFromAnotherThread) {
  const Model model = Model::load(doubling_model().bytes(), device_);
  const Array expected = model.run(doubling_inputs(1)).at("y");
  std::latch is_under_way(1);
  std::atomic<bool> stop = false;
  const JoiningThread other([&] {
    is_under_way.wait();
    stop = true;
  });
  int asked = 0;
  const auto should_stop = [&] {
    if (++asked == 100) is_under_way.count_down();
    return stop.load();
  };
  EXPECT_THAT([&] { model.run(doubling_inputs(0), {should_stop}); }, is_cancelled());
  EXPECT_TRUE(arrays_close(model.run(doubling_inputs(1)).at("y"), expected));
}

TEST_P(Cancelling, EndsTheWaitForABusyModel) {
  const Model model = Model::load(embedding_model(3).bytes(), device_);
  const Occupier other(
      [&](const auto& stay) { model.run(embedding_inputs(3), {[&] { return stay(), false; }}); });
  EXPECT_THAT([&] { model.run(embedding_inputs(3), stop_after(3)); }, is_cancelled());
}

TEST_P(Cancelling, EndsTheWaitForABusyDevice) {
  const Model model = Model::load(appending_model().bytes(), device_);
  Stream stream(model);
  Stream undisturbed(model);
  for (int i = 0; i < 3; ++i) {
    if (i == 2) {
      // The device is taken after the run has uploaded its input, which it must then let go of.
      std::unique_ptr<Occupier> other;
      const auto should_stop = [&] {
        if (other) return true;
        // NOLINTNEXTLINE(modernize-make-unique): it cannot be moved.
        other.reset(new Occupier(occupy(device_)));
        return false;
      };
      EXPECT_THAT([&] { stream.run(appending_inputs(2, 9), {should_stop}); }, is_cancelled());
      EXPECT_THAT(
          [&] { Model::load(embedding_model(3).bytes(), device_, {.should_stop = should_stop}); },
          is_cancelled());
    }
    EXPECT_TRUE(arrays_close(stream.run(appending_inputs(2, i)).at("y"),
                             undisturbed.run(appending_inputs(2, i)).at("y")));
  }
}

INSTANTIATE_TEST_SUITE_P(On, Cancelling, ::testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST(CancellingAWait, LeavesTheKernelsToFinish) {
  // Mesa's GL draws within the calls, and so leaves nothing to wait for.
  for (const std::string& backend : backends_under_test()) {
    if (backend == "gl") continue;
    OnnxBuilder slow;
    slow.input("x", DType::F32, {1});
    slow.initializer("row", random_array(DType::F32, {1 << 11}, 1));
    slow.initializer("column", random_array(DType::F32, {1 << 11, 1}, 2));
    slow.node("Mul", {"x", "row"}, {"a"}).node("Add", {"a", "column"}, {"b"});
    slow.node("Sin", {"b"}, {"c"}).node("ReduceMax", {"c"}, {"y"}).output("y");
    const Model model = Model::load(slow.bytes(), Device::open(backend));
    if (model.device().info().is_hardware()) continue;  // It is done before it is waited for.
    const NamedArrays inputs{{"x", Array({1}, std::vector{1.F})}};
    // A warm run is asked once before it is submitted. On a busy machine, its kernel may be done
    // before this thread gets to wait.
    const auto run_until_stopped = [&] {
      for (int i = 0; i < 1000; ++i) model.run(inputs, stop_after(1));
    };
    EXPECT_THAT(run_until_stopped, is_cancelled()) << backend;
    EXPECT_NEAR(model.run(inputs).at("y").to_vector<float>().front(), 1, 1e-3);
  }
}

TEST(CancellingTheCpu, StopsBetweenNodes) {
  const Model model = Model::load(embedding_model(3).bytes(), Device::open("cpu"));
  const Array expected = model.run(embedding_inputs(3)).at("y");
  EXPECT_THAT([&] { model.run(embedding_inputs(3), stop_after(3)); }, is_cancelled());
  EXPECT_TRUE(arrays_close(model.run(embedding_inputs(3), stop_after(1000)).at("y"), expected));
}

TEST(CancellingALoad, IsNotAskedAgainByItsRuns) {
  bool stop = true;
  const auto load = [&] {
    return Model::load(embedding_model(3).bytes(), Device::open("cpu"),
                       {.should_stop = [&] { return stop; }});
  };
  EXPECT_THAT(load, is_cancelled());
  stop = false;
  const Model model = load();
  stop = true;
  EXPECT_EQ(model.run(embedding_inputs(3)).at("y").shape(), (Shape{3, 8}));
}

}  // namespace
}  // namespace weft::testing
