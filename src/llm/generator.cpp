#include "llm/generator.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error_context.h"
#include "base/math.h"
#include "base/scalar.h"
#include "model/inputs.h"
#include "model/run.h"

namespace weft::llm {
namespace {

/// One step runs while the host takes the results of the last, and plans the next.
constexpr size_t kStepsInFlight = 2;

template <typename T>
void check_within(std::string_view name, T value, std::type_identity_t<T> least,
                  std::type_identity_t<T> most) {
  if (value >= least && value <= most) return;
  fail(ErrorKind::InvalidArgument, "{} must be from {} to {}, not {}", name, least, most, value);
}

Precision choose_precision(const Checkpoint& checkpoint, const engine::Engine& engine,
                           const LanguageModelOptions& options) {
  const auto is_float32 = [](const auto& named) {
    return named.second.parts.front().dtype() == DType::F32;
  };
  const bool is_exact =
      engine.info().kind == DeviceKind::Reference ||
      (options.quantize.empty() && std::ranges::all_of(checkpoint.tensors, is_float32));
  return options.precision.value_or(is_exact ? Precision::F32 : Precision::F16);
}

Capacity choose_capacity(const Config& config, const LanguageModelOptions& options,
                         Precision precision) {
  constexpr int64_t kUsualContext = 8192;
  constexpr int64_t kUsualContexts = 4;
  constexpr int64_t kLargestCache = 1 << 24;
  check_within("context", options.context, 0, config.context);
  check_within<int64_t>("max_sequences", options.max_sequences, 1, kChunkTokens);
  const int64_t context =
      options.context > 0 ? options.context : std::min(config.context, kUsualContext);
  if (options.cache_tokens != 0)
    check_within("cache_tokens", options.cache_tokens, context, kLargestCache);
  // Without attention, pages take no memory.
  const int64_t contexts = config.heads > 0
                               ? std::min<int64_t>(options.max_sequences, kUsualContexts)
                               : options.max_sequences;
  const int64_t tokens = options.cache_tokens != 0 ? options.cache_tokens
                                                   : std::min(context * contexts, kLargestCache);
  return {options.max_sequences, ceil_div(tokens, kPageTokens), context,
          precision == Precision::F16 ? DType::F16 : DType::F32};
}

void check_options(const GenerateOptions& options) {
  check_within("max_tokens", options.max_tokens.value_or(1), 1, INT64_MAX);
  check_within("temperature", options.temperature, 0, 1e6);
  check_within("top_k", options.top_k, 0, INT64_MAX);
  check_within("top_p", options.top_p, 0, 1);
  check_within("min_p", options.min_p, 0, 1);
  check_within("presence_penalty", options.presence_penalty, -1e6, 1e6);
  check_within("frequency_penalty", options.frequency_penalty, -1e6, 1e6);
  check_within("repetition_penalty", options.repetition_penalty, 1e-6, 1e6);
  check_within("logprobs", options.logprobs.value_or(0), 0, kMaxTopLogprobs);
}

std::vector<int64_t> requests_of(const StepPlan& plan) {
  std::vector<int64_t> requests;
  for (const Sequence* sequence : plan.sequences) requests.push_back(sequence->id);
  return requests;
}

Event failure(int64_t request, const Error& error) {
  return {{.request = request, .finish = Finish::Failed, .error = error.what()}, error.kind()};
}

Event take_logits(Sequence& sequence, const Array& logits, int64_t scored) {
  sequence.scored = scored;
  const Finish finish = scored == std::ssize(sequence.tokens) ? Finish::Length : Finish::None;
  return {{.request = sequence.id, .finish = finish}, {}, logits};
}

}  // namespace

Generator::Generator(Checkpoint checkpoint, engine::Engine& engine,
                     const LanguageModelOptions& options)
    : engine_(engine),
      precision_(choose_precision(checkpoint, engine, options)),
      capacity_(choose_capacity(checkpoint.config, options, precision_)),
      runner_(std::make_unique<Source>(std::move(checkpoint), capacity_, options.quantize,
                                       engine.target().has_compute),
              engine, {.on_progress = options.on_progress, .precision = precision_}),
      source_(static_cast<const Source&>(runner_.source())),
      info_{source_.checkpoint().config.architecture, source_.vocabulary(), capacity_.context,
            source_.checkpoint().stop_tokens},
      scheduler_(capacity_, kChunkTokens, source_.is_recurrent()),
      sampler_(engine, capacity_.slots, source_.vocabulary()),
      uncompiled_(source_.examples()) {}

bool Generator::compile_next() {
  if (!uncompiled_.empty()) {
    runner_.prepare(uncompiled_.back());
    uncompiled_.pop_back();
    return true;
  }
  // Keys that a mask hides are still multiplied, by zero, so they must not start as NaNs.
  ir::Values zeros;
  for (const ValueInfo& state : std::span(runner_.info().inputs).subspan(StepInputs)) {
    const Value zero = ir::input(std::ssize(zeros), DType::F32, {});
    zeros.push_back(ops::broadcast_to(ir::cast(zero, state.dtype),
                                      to_dims(model::static_shape(state).value())));
  }
  with_context(fmt::format("a cache of {} tokens", capacity_.pages * kPageTokens), [&] {
    zeros_ = runner_.module().prepare({zeros}, {}, {.makes_state = true});
    reset_state();
  });
  return false;
}

void Generator::reset_state() {
  const std::vector zeros(runner_.info().inputs.size() - StepInputs,
                          engine_.upload(Array({}, std::vector{0.0F})));
  states_ = zeros_->run(zeros, {});
  sampler_.reset();
}

TextFormat Generator::text_format() const {
  return with_context(source_.name(), [&] { return source_.checkpoint().text_format(); });
}

int64_t Generator::submit(Request request) {
  GenerateOptions& options = request.options;
  check_options(options);
  const int64_t length = std::ssize(request.prompt);
  const int64_t room = capacity_.context - length;
  if (length == 0) fail(ErrorKind::InvalidArgument, "the prompt is empty");
  if (room < (request.wants_logits ? 0 : 1)) {
    fail(ErrorKind::InvalidArgument,
         "the prompt has {} tokens, which leaves no room in a context of {}", length,
         capacity_.context);
  }
  for (const Token token : request.prompt)
    check_within<int64_t>("a token", token, 0, info_.vocabulary - 1);
  options.max_tokens = std::min(options.max_tokens.value_or(room), room);
  if (!options.stop_tokens) options.stop_tokens = info_.stop_tokens;
  if (!options.seed) {
    std::random_device entropy;
    options.seed = uint64_t{entropy()} << 32 | entropy();
  }
  return scheduler_.submit(std::move(request));
}

engine::DeviceArrayPtr Generator::run_model(const StepPlan& plan) {
  const int64_t count = std::ssize(plan.sequences);
  int64_t longest = 0;
  for (const Sequence* sequence : plan.sequences) longest = std::max(longest, sequence->fed);
  const int64_t page_count = round_up(ceil_div(longest, kPageTokens), kPagesPerBlock);
  Tokens tokens;
  std::vector<int32_t> places;
  std::vector<int32_t> pages;
  for (const Sequence* sequence : plan.sequences) {
    const int64_t first = sequence->fed - plan.length;
    for (int64_t i = first; i < sequence->fed; ++i) {
      tokens.push_back(i < std::ssize(sequence->tokens) ? sequence->tokens[i] : -1);
    }
    places.insert(places.end(), {sequence->slot, static_cast<int32_t>(first)});
    for (int64_t i = 0; i < page_count; ++i) {
      pages.push_back(sequence->pages[std::min<int64_t>(i, std::ssize(sequence->pages) - 1)]);
    }
  }
  const int64_t scored = plan.sequences.front()->request.wants_logits ? plan.length : 1;
  std::vector<model::RunValue> inputs{Array({count, plan.length}, tokens),
                                      Array({count, 2}, places), Array({count, page_count}, pages),
                                      sampler_.last_tokens(),
                                      Array({scored}, std::vector<int32_t>(scored))};
  inputs.insert(inputs.end(), states_.begin(), states_.end());
  const std::vector<model::RunValue> outputs =
      model::Run(runner_, std::move(inputs), {}, model::Placement::Device, {}).take_outputs();
  for (size_t i = 0; i < states_.size(); ++i) states_[i] = outputs[i + 1].device;
  return outputs.front().device;
}

void Generator::launch(const StepPlan& plan) {
  if (states_.empty()) reset_state();
  if (const Sequence* fresh = plan.admitted) {
    const Tokens& prompt = fresh->request.prompt;
    sampler_.begin(fresh->slot, fresh->request.options, prompt,
                   std::span(fresh->tokens).subspan(prompt.size()));
  }
  const engine::DeviceArrayPtr logits = run_model(plan);
  std::vector<Sampler::Draw> draws;
  for (const Sequence* sequence : plan.sequences) {
    draws.push_back(
        {sequence->slot, sequence->drawn() + sequence->awaited - 1, &sequence->request.options});
  }
  // Even logits that nobody wants are read, so that a failure shows in the step that caused it.
  Readback results = plan.draws ? sampler_.sample(logits, draws)
                                : engine_.read({&logits, 1}, engine::Read::Elements);
  running_.push_back(
      {requests_of(plan), plan.draws, plan.sequences.front()->fed, std::move(results)});
}

Event Generator::take_token(Sequence& sequence, std::span<const Array> results, int64_t row) const {
  const GenerateOptions& options = sequence.request.options;
  const auto token = static_cast<Token>(Scalar::at(results[0], row).as_int());
  if (token < 0) {
    fail(ErrorKind::InvalidArgument, "{}: the logits are not finite{}", source_.name(),
         precision_ == Precision::F16 ? "; try precision f32" : "");
  }
  --sequence.awaited;
  sequence.tokens.push_back(token);
  Event event{{.request = sequence.id, .token = token, .reused_tokens = sequence.reused}};
  if (sequence.drawn() == options.max_tokens) event.finish = Finish::Length;
  if (std::ranges::count(options.stop_tokens.value(), token) > 0) event.finish = Finish::Stop;
  if (!options.logprobs) return event;
  event.logprob = static_cast<float>(Scalar::at(results[1], row).as_double());
  const int64_t width = results[2].shape()[1];
  for (int64_t i = 0; i < std::min<int64_t>(*options.logprobs, width); ++i) {
    event.top_logprobs.emplace_back(
        static_cast<Token>(Scalar::at(results[2], row * width + i).as_int()),
        static_cast<float>(Scalar::at(results[3], row * width + i).as_double()));
  }
  return event;
}

void Generator::collect(const RunningStep& step, std::vector<Event>& events) {
  const std::vector<Array>& results = step.results.arrays();
  for (int64_t row = 0; row < std::ssize(step.requests); ++row) {
    Sequence* sequence = scheduler_.find_active(step.requests[row]);
    if (sequence == nullptr) continue;
    // After a failure a prompt is computed again, in the same chunks.
    const bool has_new_logits = sequence->request.wants_logits && step.fed > sequence->scored;
    if (!step.draws && !has_new_logits) continue;
    events.push_back(step.draws ? take_token(*sequence, results, row)
                                : take_logits(*sequence, results.front(), step.fed));
    sequence->is_suspect = false;
    if (events.back().finish != Finish::None) scheduler_.finish(sequence->id);
  }
}

bool Generator::try_advance(std::vector<Event>& events) {
  std::vector<int64_t> involved;
  try {
    for (; !running_.empty() && running_.front().results.is_ready(); running_.pop_front()) {
      involved = running_.front().requests;
      collect(running_.front(), events);
    }
    while (running_.size() < kStepsInFlight) {
      const std::optional<StepPlan> plan = scheduler_.next_step();
      if (!plan) break;
      involved = requests_of(*plan);
      launch(*plan);
    }
    return true;
  } catch (const Error& error) {
    // The sequences share the state, and none can trust it any more.
    for (const int64_t id : scheduler_.recover(involved)) events.push_back(failure(id, error));
    running_.clear();
    states_.clear();
    return false;
  }
}

std::vector<Event> Generator::advance() {
  std::vector<Event> events;
  // A failure leaves no step running, and a browser calls again only when a step has finished.
  while (!try_advance(events)) {
  }
  return events;
}

std::optional<Readback> Generator::awaited() const {
  return running_.empty() ? std::nullopt : std::optional(running_.front().results);
}

}  // namespace weft::llm
