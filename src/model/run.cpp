#include "model/run.h"

#include <algorithm>

#include "model/inputs.h"

namespace weft::model {
namespace {

using engine::DeviceArrayPtr;

// A long loop that reads nothing back must not queue work without bound.
constexpr int kMaxStagesInFlight = 256;

bool is_carried(std::span<const ir::Donation> carried, size_t output) {
  return std::ranges::count(carried, output, &ir::Donation::output) > 0;
}

}  // namespace

Run Run::start(Runner& runner, const NamedValues& inputs, Placement placement, Hooks hooks) {
  Arguments arguments;
  std::vector<RunValue> ordered = in_input_order(runner.info(), inputs, arguments);
  return {runner, std::move(ordered), std::move(arguments), placement, std::move(hooks)};
}

Run::Run(Runner& runner, std::vector<RunValue> inputs, Arguments arguments, Placement placement,
         Hooks hooks)
    : runner_(&runner),
      placement_(placement),
      hooks_(std::move(hooks)),
      carried_(arguments.carried),
      arguments_(std::move(arguments)),
      values_(std::move(inputs)) {
  for (size_t i = 0; i < values_.size(); ++i) {
    RunValue& value = values_[i];
    const ValueInfo& declared = input_at(runner.info(), arguments_, i);
    if (value.host && value.dtype != declared.dtype) {
      value = with_declared_type(declared, *value.host, runner.engine());
    }
    check_input(declared, value.dtype, value.shape);
    arguments_.shapes.push_back(value.shape);
    arguments_.contents.push_back(value.host);
  }
  poll();
}

bool Run::poll() {
  while (!readback_ || readback_->is_ready()) {
    if (is_launched_) return true;
    if (readback_) resume(std::exchange(readback_, std::nullopt)->arrays().front());
    advance();
  }
  return false;
}

std::vector<RunValue> Run::wait() {
  while (!poll()) runner_->engine().synchronize();
  return take_outputs();
}

std::vector<RunValue> Run::take_outputs() {
  if (readback_) {
    auto array = readback_->arrays().begin();
    for (size_t i = 0; i < values_.size(); ++i) {
      if (!is_carried(carried_, i)) values_[i] = *array++;
    }
  }
  if (hooks_.on_success) hooks_.on_success(values_);
  return std::exchange(values_, {});
}

void Run::resume(const Array& read) {
  if (!awaited_) return;
  const size_t position = *std::exchange(awaited_, std::nullopt);
  arguments_.contents[position] = next_ ? read : used_part(values_[position], read);
  if (next_) arguments_.shapes[position] = next_->numbers_in(read);
}

void Run::advance() {
  const Runner::Lock lock = runner_->lock();
  try {
    const auto match = runner_->match(next_, arguments_);
    if (const auto* needed = std::get_if<ContentsNeeded>(&match)) {
      return read_argument(needed->input, values_[needed->input].device);
    }
    const auto& [compiled, sizes] = std::get<Runner::Match>(match);
    if (hooks_.on_stage) hooks_.on_stage(*compiled, arguments_, values_);
    launch(*compiled, sizes);
  } catch (const TooLarge& error) {
    runner_->refuse(error, next_ ? std::span<const Shape>() : arguments_.shapes);
  }
  if (is_launched_) runner_->last_run_ = statistics_;
}

void Run::launch(const CompiledStage& compiled, const SymbolValues& sizes) {
  const Stage& stage = compiled.stage;
  engine::Engine& engine = runner_->engine();
  if (stage.next) stages_ += stage.next->trips;
  if (const Source& source = runner_->source(); stage.next && stages_ >= source.stage_limit()) {
    fail(ErrorKind::Unsupported, "{}: {}: a run may take at most {} stages in all its loops",
         source.name(), stage.next->place, source.stage_limit());
  }

  const auto is_on_host = [](const RunValue& value) { return !value.device; };
  if (placement_ == Placement::Host && !next_ && !stage.next && carried_.empty() &&
      std::ranges::all_of(values_, is_on_host)) {
    std::vector<Array> inputs;
    for (const RunValue& value : values_) inputs.push_back(value.host.value());
    if (stage.is_random) inputs.push_back(runner_->keys_.next());
    readback_ = compiled.executable->run(inputs, sizes);
    count(*compiled.executable);
    values_.assign(runner_->info().outputs.size(), Array());
    is_launched_ = true;
    return;
  }

  std::vector<DeviceArrayPtr> inputs = device_inputs(stage, sizes);
  if (stage.is_random) inputs.push_back(engine.upload(runner_->keys_.next()));
  std::vector<DeviceArrayPtr> outputs;
  if (compiled.executable) {
    outputs = compiled.executable->run(inputs, sizes);
    count(*compiled.executable);
  }
  if (!stage.next) return finish(stage, outputs, sizes);
  hand_over(*stage.next, inputs, outputs, sizes);
  if (!readback_ && ++handovers_ % kMaxStagesInFlight == 0) readback_ = engine.fence();
}

std::vector<DeviceArrayPtr> Run::device_inputs(const Stage& stage, const SymbolValues& sizes) {
  for (RunValue& value : values_) {
    if (!value.device) value.device = runner_->engine().upload(value.host.value());
  }
  std::vector<DeviceArrayPtr> inputs(values_.size());
  for (const auto& [carried, axis, length, spare, only_appends] : stage.caches) {
    const int64_t capacity = length.evaluate(sizes) + spare.evaluate(sizes);
    inputs[carried.input] =
        runner_->resizer_.with_capacity(runner_->module(), values_[carried.input], axis, capacity);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) inputs[i] = runner_->trimmed(values_[i]);
  }
  return inputs;
}

void Run::hand_over(const Handover& handover, std::span<const DeviceArrayPtr> inputs,
                    std::span<const DeviceArrayPtr> outputs, const SymbolValues& sizes) {
  next_ = handover.to;
  arguments_ = {};
  arguments_.contents.resize(handover.origins.size());
  values_.clear();
  for (size_t i = 0; i < handover.origins.size(); ++i) {
    const auto& [input, output, row] = handover.origins[i];
    const DeviceArrayPtr array = input ? inputs[*input] : output ? outputs[*output] : nullptr;
    arguments_.shapes.push_back(array ? array->shape() : evaluate(row, sizes));
    if (next_->parameters[i].kind == Parameter::Kind::Tensor) values_.emplace_back(array);
    if (next_->parameters[i].kind == Parameter::Kind::Read) read_argument(i, array);
  }
}

void Run::finish(const Stage& stage, std::span<const DeviceArrayPtr> outputs,
                 const SymbolValues& sizes) {
  values_.assign(outputs.begin(), outputs.end());
  for (const Cache& cache : stage.caches) {
    RunValue& value = values_[cache.carried.output];
    value.cache_axis = cache.axis;
    value.shape[cache.axis] = cache.length.evaluate(sizes);
  }
  is_launched_ = true;
  if (placement_ == Placement::Device) return;
  std::vector<DeviceArrayPtr> results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_carried(carried_, i)) results.push_back(outputs[i]);
  }
  // If all outputs are carried, only their status can tell whether the run failed.
  readback_ = results.empty() ? runner_->engine().read(outputs, engine::Read::Status)
                              : runner_->engine().read(results, engine::Read::Elements);
}

void Run::read_argument(size_t position, const DeviceArrayPtr& array) {
  readback_ = runner_->engine().read({&array, 1}, engine::Read::Elements);
  awaited_ = position;
}

void Run::count(const engine::Executable& executable) {
  const engine::RunStatistics last = executable.last_run();
  statistics_.dispatches += last.dispatches;
  statistics_.live_bytes = std::max(statistics_.live_bytes, last.live_bytes);
  if (std::ranges::count(counted_, &executable) != 0) return;
  counted_.push_back(&executable);
  statistics_.weight_bytes += last.weight_bytes;
  statistics_.tuned_decisions += last.tuned_decisions;
}

}  // namespace weft::model
