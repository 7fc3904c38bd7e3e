#include "llm/sampler.h"

#include <algorithm>

#include "graph/ops/rearrange.h"
#include "graph/ops/update.h"

namespace weft::llm {
namespace {

using engine::DeviceArrayPtr;

bool has_penalties(const GenerateOptions& options) {
  return options.presence_penalty != 0 || options.frequency_penalty != 0 ||
         options.repetition_penalty != 1;
}

SamplingRow row_of(const Sampler::Draw& draw, int64_t vocabulary) {
  const GenerateOptions& options = *draw.options;
  const uint64_t seed = options.seed.value();
  // A lower temperature would overflow, and differs from zero only where logits tie.
  constexpr double kLowestTemperature = 1e-6;
  return {
      .slot = draw.slot,
      .draw = static_cast<uint32_t>(draw.number),
      .seed = {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)},
      .temperature =
          static_cast<float>(options.temperature < kLowestTemperature ? 0 : options.temperature),
      .top_k =
          static_cast<float>(options.top_k > 0 ? std::min(options.top_k, vocabulary) : vocabulary),
      .top_p = static_cast<float>(options.top_p),
      .min_p = static_cast<float>(options.min_p),
      .presence_penalty = static_cast<float>(options.presence_penalty),
      .frequency_penalty = static_cast<float>(options.frequency_penalty),
      .repetition_penalty = static_cast<float>(options.repetition_penalty)};
}

}  // namespace

Sampler::Sampler(engine::Engine& engine, int64_t slots, int64_t vocabulary)
    : engine_(engine), vocabulary_(vocabulary), module_(engine.make_module()) {
  using ir::Value;
  const auto mode = engine.target().has_compute ? ops::UpdateMode::InPlace : ops::UpdateMode::Copy;
  const auto compile = [&](ir::Values outputs) { return module_->prepare({std::move(outputs)}); };
  const Dim count = slots == 1 ? 1 : Dim::size("rows", {1, slots}, 1);
  const Value logits = ir::input(0, DType::F32, {count, vocabulary});
  const Value rows = ir::input(1, DType::I32, {count, kSamplingWords});
  const Value counts = ir::input(2, DType::F32, {slots * vocabulary});
  const auto take = [&](const Value& scores) {
    const Value tokens = most_likely(scores);
    const Value last = ir::input(2, DType::I32, {slots});
    return compile({tokens, ops::write_rows(last, slots_of(rows), ops::maximum(tokens, 0), mode)});
  };
  zeros_ = compile({ir::full({slots}, 0), ir::full_like(counts, 0)});
  set_counts_ =
      compile({ops::update(counts, ir::input(0, DType::F32, {vocabulary}),
                           ops::mul(ir::input(1, DType::I32, {1}), vocabulary), 0, mode)});
  penalise_ = compile({penalise(logits, rows, ir::reshape(counts, {slots, vocabulary}))});
  truncate_ = compile({truncate(logits, rows)});
  take_greedily_ = take(logits);
  take_at_random_ = take(perturb(logits, rows));
  score_ = compile(log_probabilities(logits, ir::input(1, DType::I32, {count})));

  const Value places = ops::add(ops::mul(slots_of(rows), vocabulary),
                                ops::maximum(ir::input(0, DType::I32, {count}), 0));
  const Value raised = ir::materialise(ops::add(ir::gather_unchecked(counts, places), 1));
  count_ = compile({ops::write_rows(counts, places, raised, mode)});
  reset();
}

void Sampler::reset() {
  const std::vector<DeviceArrayPtr> zeros = zeros_->run(std::span<const DeviceArrayPtr>(), {});
  last_tokens_ = zeros[0];
  counts_ = zeros[1];
}

void Sampler::begin(int slot, const GenerateOptions& options, std::span<const Token> prompt,
                    std::span<const Token> generated) {
  if (!has_penalties(options)) return;
  std::vector<float> counts(vocabulary_);
  for (const Token token : prompt) counts[token] = kCountInPrompt;
  for (const Token token : generated) ++counts[token];
  const std::array inputs{engine_.upload(Array({vocabulary_}, counts)),
                          engine_.upload(Array({1}, std::vector{slot})), counts_};
  counts_ = set_counts_->run(inputs, {}).front();
}

Readback Sampler::sample(const DeviceArrayPtr& logits, std::span<const Draw> draws) {
  std::vector<SamplingRow> table;
  for (const Draw& draw : draws) table.push_back(row_of(draw, vocabulary_));
  const DeviceArrayPtr rows = engine_.upload(
      Array(DType::I32, {std::ssize(draws), kSamplingWords},
            {std::as_bytes(std::span(table)).begin(), std::as_bytes(std::span(table)).end()}));
  const auto run = [&](const Program& program, std::initializer_list<DeviceArrayPtr> inputs) {
    return program->run(std::span(inputs), {{"rows", std::ssize(draws)}});
  };
  const auto is_random = [](const SamplingRow& row) { return row.temperature > 0; };
  const auto is_truncated = [&](const SamplingRow& row) {
    return is_random(row) && (row.top_k < static_cast<float>(vocabulary_) || row.top_p < 1);
  };
  const bool penalises =
      std::ranges::any_of(draws, [](const Draw& draw) { return has_penalties(*draw.options); });

  DeviceArrayPtr scores = logits;
  if (penalises) scores = run(penalise_, {scores, rows, counts_}).front();
  if (std::ranges::any_of(table, is_truncated)) scores = run(truncate_, {scores, rows}).front();
  std::vector<DeviceArrayPtr> results =
      run(std::ranges::any_of(table, is_random) ? take_at_random_ : take_greedily_,
          {scores, rows, last_tokens_});
  last_tokens_ = results.back();
  results.pop_back();
  if (penalises) counts_ = run(count_, {results.front(), rows, counts_}).front();
  if (std::ranges::any_of(draws,
                          [](const Draw& draw) { return draw.options->logprobs.has_value(); })) {
    for (DeviceArrayPtr& array : run(score_, {logits, results.front()}))
      results.push_back(std::move(array));
  }
  return engine_.read(results, engine::Read::Elements);
}

}  // namespace weft::llm
