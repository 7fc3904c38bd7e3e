#include "runtime/faults/scenarios.h"

#include <gmock/gmock.h>

#include "support/sample_models.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;

Model load(User& user, const OnnxBuilder& model) {
  return user.attempt([&] {
    return Model::load(model.bytes(), user.device, {.should_stop = user.options.should_stop});
  });
}

Tensor upload(User& user, const Shape& shape, uint64_t seed) {
  return user.attempt([&] { return Tensor(random_array(DType::F32, shape, seed), user.device); });
}

void run(User& user, const Model& model, const NamedArrays& inputs) {
  user.keep([&] { return model.run(inputs, user.options).at("y"); });
}

void load_and_run_twice(User& user) {
  const Model model = load(user, embedding_model(3));
  for (int i = 0; i < 2; ++i) run(user, model, embedding_inputs(3));
}

void run_new_shapes(User& user) {
  const Model model = load(user, embedding_model("n"));
  for (const int64_t n : {3, 701, 3}) run(user, model, embedding_inputs(n));
}

void run_stages(User& user) { run(user, load(user, doubling_model()), doubling_inputs(20)); }

void grow_a_stream(User& user) {
  Stream stream(load(user, appending_model()));
  uint64_t seed = 0;
  for (const int64_t count : {254, 2, 2}) {
    const NamedArrays inputs = appending_inputs(count, ++seed);
    user.keep([&] { return stream.run(inputs, user.options).at("y"); });
  }
  user.keep([&] { return stream.state().at("past"); });
}

void update_tensors(User& user) {
  Tensor x = upload(user, {6}, 1);
  const Tensor step = upload(user, {6}, 2);
  for (int i = 0; i < 2; ++i) {
    x += step;
    user.keep([&] { return x.to_array(); });
  }
  user.keep([&] { return step.to_array(); });
}

void train(User& user) {
  const Tensor table = upload(user, {5, 4}, 1);
  const Tensor ids =
      user.attempt([&] { return Tensor(embedding_inputs(3).at("ids"), user.device); });
  const auto optimizer = user.attempt([&] {
    return std::make_shared<optim::SGD>(NamedTensors{{"table", table}},
                                        optim::SGDOptions{.learning_rate = 0.1, .momentum = 0.5});
  });
  const auto step = weft::compile([&] {
    const auto loss = [&] { return sum(tanh(take(table, ids, 0))); };
    const auto [value, gradients] = value_and_grad(loss, NamedTensors{{"table", table}});
    optimizer->step(gradients);
    return value;
  });
  for (int i = 0; i < 3; ++i) {
    const Tensor loss = user.attempt(step);
    user.keep([&] { return loss.to_array(); });
  }
  user.keep([&] { return table.to_array(); });
}

void run_a_custom_kernel(User& user) {
  const Kernel negate({.wgsl = R"(
    @group(0) @binding(0) var<storage> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) { y[i] = -x[i]; })",
                       .glsl = "float output0(int i) { return -input0(i); }"});
  const Tensor x = upload(user, {4}, 1);
  user.keep([&] { return negate({x}, {{{{4}}}, Extent{}}).front().to_array(); });
}

void profile(User& user) {
  user.device.monitor().set_enabled(true);
  update_tensors(user);
}

// Whole numbers, so that every candidate gives the same bits.
void tune(User& user) {
  const auto numbers = [](const Shape& shape) {
    return random_array(DType::I8, shape, 1).astype(DType::F32);
  };
  const Model model = load(user, OnnxBuilder()
                                     .input("x", DType::F32, {24, 32})
                                     .initializer("w", numbers({32, 32}))
                                     .node("MatMul", {"x", "w"}, {"y"})
                                     .output("y"));
  const NamedArrays inputs{{"x", numbers({24, 32})}};
  user.attempt([&] {
    int steps = 0;
    return model.tune(inputs, {.should_stop = [&] { return ++steps > 2; }});
  });
  run(user, model, inputs);
}

void play_briefly(User& user) {
  const Tensor ids =
      user.attempt([&] { return Tensor(embedding_inputs(3).at("ids"), user.device); });
  Tensor x = upload(user, {5}, 1);
  const Tensor picked = take(x, ids, 0);
  user.keep([&] { return picked.to_array(); });
  user.device.monitor().set_enabled(true);
  user.keep([&] { return take(x, ids, 0).to_array(); });
}

void expect_lost(const Device& device) {
  const std::function<void()> calls[] = {
      [&] { device.synchronize(); },
      [&] { Tensor(random_array(DType::F32, {4}, 0), device); },
      [&] { Model::load(embedding_model(3).bytes(), device); },
  };
  for (const auto& call : calls) {
    EXPECT_THAT(call,
                ::testing::Throws<Error>(::testing::Property(&Error::kind, ErrorKind::Device)));
  }
}

void check_play(const Scenario& scenario, User& user, const std::vector<Array>& expected,
                const SweepOptions& options) {
  const bool is_loss = injector.fault() == Fault::Loss;
  bool is_lost = false;
  try {
    scenario.play(user);
    EXPECT_EQ(user.results.size(), expected.size());
  } catch (const Error& error) {
    is_lost = error.kind() == ErrorKind::Device;
    if (is_lost) {
      EXPECT_TRUE(is_loss || options.may_lose) << error.what();
      EXPECT_THAT(error.what(), is_loss ? HasSubstr("lost") : HasSubstr("open the device again"));
    } else {
      EXPECT_EQ(error.kind(), ErrorKind::OutOfMemory);
      EXPECT_TRUE(injector.fault() == Fault::Shortage || options.may_lose);
      EXPECT_THAT(error.what(), HasSubstr("a run's results are lost"));
    }
  }
  for (size_t i = 0; i < user.results.size(); ++i) {
    EXPECT_TRUE(arrays_close(user.results[i], expected.at(i))) << "result " << i;
  }
  if (injector.fault() == Fault::BriefShortage && !options.may_lose) {
    EXPECT_EQ(user.errors, 0);
  }
  if (injector.fault() == Fault::Cancellation) {
    EXPECT_EQ(user.errors, injector.has_struck());
  }
  if (is_lost) expect_lost(user.device);
}

/// All but the staging buffers of a lost device, which go when it closes.
void expect_nothing_counted(const Device& device) {
  bool is_lost = false;
  try {
    device.trim();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::Device);
    is_lost = true;
  }
  for (const MemoryUsage& usage : device.memory().usage()) {
    if (!is_lost || usage.label != "staging") {
      EXPECT_EQ(usage.current_bytes, 0) << usage.label;
    }
  }
}

}  // namespace

const std::vector<Scenario>& scenarios() {
  static const std::vector<Scenario> all{
      {"runs", load_and_run_twice, true}, {"shapes", run_new_shapes, true},
      {"stages", run_stages, true},       {"stream", grow_a_stream, true},
      {"tensors", update_tensors},        {"training", train},
      {"kernel", run_a_custom_kernel},    {"profile", profile},
      {"tuning", tune, false, true},
  };
  return all;
}

const Scenario& short_scenario() {
  static const Scenario brief{"brief", play_briefly};
  return brief;
}

void sweep(const Scenario& scenario, Fault fault, const std::function<Device()>& open,
           const SweepOptions& options) {
  injector.disarm();
  std::vector<Array> expected;
  {
    User user(open());
    scenario.play(user);
    expected = user.results;
  }
  // `should_stop` is asked for every node of every pass.
  const bool is_sampled = scenario.is_long || fault == Fault::Cancellation;
  const int64_t density = is_thorough() ? 32 : (scenario.is_long ? 1 : 4);
  int64_t call = 0;
  // The last play is on a new device after all the faults, and meets none.
  for (bool has_struck = true; has_struck && !::testing::Test::HasFailure();
       call += 1 + (is_sampled ? call / density : 0)) {
    SCOPED_TRACE(::testing::Message()
                 << scenario.name << ", fault " << static_cast<int>(fault) << " at call " << call);
    {
      User user(open());
      injector.arm(fault, call);
      check_play(scenario, user, expected, options);
      has_struck = injector.has_struck();
      if (!injector.is_lost()) injector.disarm();
      expect_nothing_counted(user.device);
    }
    injector.disarm();
    options.expect_nothing_alive();
  }
  if (::testing::Test::HasFailure()) return;
  EXPECT_GT(call, 3) << "the scenario makes too few of the calls that can fail";
}

}  // namespace weft::testing
