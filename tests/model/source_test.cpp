// What the model layer and the tools do for a graph source that is not ONNX.
#include <gmock/gmock.h>

#include "engine/native/open.h"
#include "model/stream.h"
#include "support/arrays.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/tiny_decoder.h"
#include "tools/tools.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Field;
using ::testing::StartsWith;

std::vector<int32_t> some_tokens(int count) {
  std::vector<int32_t> tokens(count);
  for (int i = 0; i < count; ++i) tokens[i] = i * 389 % TinyDecoder::kVocabulary;
  return tokens;
}

Array logits_of(model::Runner& runner, const std::vector<int32_t>& tokens) {
  const NamedArrays inputs = TinyDecoder::prompt(tokens);
  auto run = model::Run::start(runner, {inputs.begin(), inputs.end()}, model::Placement::Host);
  return run.wait().front().host.value();
}

/// Positions `first` and on of logits [1, n, vocabulary].
Array rows_of(const Array& logits, int64_t first, int64_t count) {
  constexpr int64_t kRow = TinyDecoder::kVocabulary * sizeof(float);
  const auto bytes = logits.bytes().subspan(first * kRow, count * kRow);
  return {DType::F32, {1, count, TinyDecoder::kVocabulary}, {bytes.begin(), bytes.end()}};
}

/// From one run over all the tokens, with no cache, on the reference.
Array expected_logits(const std::vector<int32_t>& tokens) {
  const auto cpu = engine::make_cpu_engine({});
  model::Runner runner(std::make_unique<TinyDecoder>(), *cpu, {});
  return logits_of(runner, tokens);
}

class AnySource : public ::testing::TestWithParam<std::string> {
 protected:
  std::shared_ptr<engine::Engine> engine_ = engine::open(GetParam(), {});
  model::Runner runner_{std::make_unique<TinyDecoder>(), *engine_, {}};
};

TEST_P(AnySource, DecodesAtAnyLengthWithItsDeclaredCache) {
  const std::vector<int32_t> tokens = some_tokens(260);
  const Array expected = expected_logits(tokens);
  model::Stream stream(runner_, {}, {});
  int64_t done = 0;
  const auto feed = [&](int64_t count, model::Placement placement) {
    const auto first = tokens.begin() + done;
    const Array given({1, count}, std::vector(first, first + count));
    const model::RunValue logits = stream.start({{"tokens", given}}, placement).wait().at(0);
    EXPECT_EQ(logits.host.has_value(), placement == model::Placement::Host);
    const Array actual = logits.host ? *logits.host : engine_->download(logits.device);
    EXPECT_TRUE(arrays_close(actual, rows_of(expected, done, count), 1e-4)) << done;
    done += count;
  };
  feed(5, model::Placement::Host);
  feed(1, model::Placement::Device);
  const int64_t programs = runner_.statistics().programs;
  while (done < 250) feed(1, model::Placement::Host);
  EXPECT_EQ(runner_.statistics().programs, programs);
  while (done < 260) feed(1, model::Placement::Device);  // The cache outgrows its first buffer.
  EXPECT_EQ(stream.copied_bytes() == 0, engine_->target().has_compute);
  EXPECT_EQ(stream.state().at("keys").shape(), (Shape{1, 2, 260, 16}));
}

TEST_P(AnySource, IsVerified) {
  const VerifyResult result =
      tools::verify(std::make_unique<TinyDecoder>(), TinyDecoder::prompt(some_tokens(1)), *engine_);
  EXPECT_TRUE(result.passed()) << result.findings.front().message;
  EXPECT_GT(result.kernels, 5);
  EXPECT_EQ(result.outputs.size(), 3);
}

INSTANTIATE_TEST_SUITE_P(On, AnySource, ::testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

class AnySourceOnWebGpu : public ::testing::Test {
 protected:
  std::shared_ptr<engine::Engine> engine_ = engine::open("webgpu", {});
  model::Runner runner_{std::make_unique<TinyDecoder>(), *engine_, {}};
};

TEST_F(AnySourceOnWebGpu, IsExplainedWithItsWeightsPackedAndItsAttentionFused) {
  const Shape cache{1, 2, 100, 16};
  const Explanation explanation =
      tools::explain(runner_, {{"tokens", {1, 1}}, {"keys", cache}, {"values", cache}});
  EXPECT_THAT(explanation.kernels, Contains(Field(&KernelInfo::kind, "attention")));
  // The output head is read at half a byte for each weight.
  const auto packed = AllOf(Field(&OperandInfo::dtype, DType::U8),
                            Field(&OperandInfo::shape, Shape{TinyDecoder::kVocabulary, 32}));
  EXPECT_THAT(explanation.kernels, Contains(Field(&KernelInfo::reads, Contains(packed))));
}

TEST_F(AnySourceOnWebGpu, IsTunedDownToItsMatrixVectorProducts) {
  const std::vector<int32_t> tokens = some_tokens(1);
  const TuneResult result =
      tools::tune(runner_, TinyDecoder::prompt(tokens), {.budget_seconds = 0});
  EXPECT_THAT(result.trials, Contains(Field(&TuneTrial::key, StartsWith("dot q4"))));
  EXPECT_THAT(result.trials, Contains(Field(&TuneTrial::key, StartsWith("attention"))));
  EXPECT_TRUE(arrays_close(logits_of(runner_, tokens), expected_logits(tokens), 1e-4));
}

TEST_F(AnySourceOnWebGpu, RunsInFloat16) {
  model::Runner half(std::make_unique<TinyDecoder>(), *engine_, {.precision = Precision::F16});
  const std::vector<int32_t> tokens = some_tokens(2);
  EXPECT_TRUE(arrays_close(logits_of(half, tokens), expected_logits(tokens), 1e-2));
}

TEST_F(AnySourceOnWebGpu, IsNamedInItsErrors) {
  NamedArrays inputs = TinyDecoder::prompt({1});
  inputs["values"] = random_array(DType::F32, {1, 2, 3, 16}, 0);
  const auto run = [&] {
    model::Run::start(runner_, {inputs.begin(), inputs.end()}, model::Placement::Host);
  };
  EXPECT_THAT(error_of(run), StartsWith("tiny decoder: attention: queries"));
}

}  // namespace
}  // namespace weft::testing
