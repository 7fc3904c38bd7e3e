#include "engine/gpu_engine.h"

#include <cstdlib>
#include <set>

#include "base/os/platform.h"
#include "runtime/device/waiting.h"

namespace weft::engine {
namespace {

int64_t count_tuned(const plan::Plan& plan) {
  std::set<std::string> keys;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    for (const Decision& decision : dispatch.decisions) {
      if (decision.taken > 0) keys.insert(decision.key);
    }
  }
  return std::ssize(keys);
}

std::vector<runtime::Value> values_of(std::span<const DeviceArrayPtr> arrays) {
  std::vector<runtime::Value> values;
  for (const DeviceArrayPtr& array : arrays) values.push_back(GpuArray::of(array));
  return values;
}

/// A forked child must not call into the driver, even to close it.
void close_runtime(const runtime::Runtime* runtime) {
  if (are_drivers_usable()) delete runtime;
}

}  // namespace

compiler::Options compile_options(const PrepareOptions& options) {
  const char* verify = std::getenv("WEFT_VERIFY");
  return {.fuse = options.fuse,
          .verify = verify != nullptr && std::string_view(verify) == "1",
          .precision = options.precision,
          .fails_on_overflow = options.fails_on_overflow,
          .tuning = {.winners = options.winners}};
}

GpuExecutable::GpuExecutable(runtime::Runtime& runtime, std::unique_ptr<runtime::Executor> executor,
                             runtime::Purpose results)
    : runtime_(runtime),
      executor_(std::move(executor)),
      results_(results),
      unbounded_operands_(plan::symbolic_operand_bytes(executor_->plan(), runtime.target())),
      tuned_decisions_(count_tuned(executor_->plan())) {}

std::vector<DeviceArrayPtr> GpuExecutable::run(std::span<const DeviceArrayPtr> inputs,
                                               const SymbolValues& sizes) {
  std::vector<const runtime::Value*> values;
  for (const DeviceArrayPtr& input : inputs) values.push_back(&GpuArray::of(input));
  std::vector<DeviceArrayPtr> outputs;
  for (runtime::Value& output : executor_->run(values, sizes, results_)) {
    outputs.push_back(std::make_shared<GpuArray>(std::move(output)));
  }
  return outputs;
}

Readback GpuExecutable::run(std::span<const Array> inputs, const SymbolValues& sizes) {
  return executor_->run(inputs, sizes);
}

bool GpuExecutable::needs_static_sizes(const SymbolValues& sizes) const {
  return plan::outgrows_binding(unbounded_operands_, sizes, runtime_.target());
}

RunStatistics GpuExecutable::last_run() const {
  const runtime::Executor::Statistics last = executor_->statistics();
  return {last.dispatches, last.constant_bytes, last.live_bytes, tuned_decisions_};
}

std::vector<const plan::Dispatch*> GpuExecutable::dispatches(const SymbolValues& sizes) const {
  const plan::Plan& plan = executor_->plan();
  const runtime::Layout layout = runtime::LayoutFormula(plan).evaluate(sizes, runtime_.target());
  std::vector<const plan::Dispatch*> launched;
  for (const auto& launch : layout.launches) launched.push_back(&plan.dispatches[launch.dispatch]);
  return launched;
}

std::vector<double> GpuExecutable::time(std::span<const Array> inputs, const SymbolValues& sizes) {
  const auto lock = runtime_.lock_cancellably();
  const auto times = std::make_shared<std::vector<double>>();
  const Readback outputs = executor_->run(inputs, sizes, [times](auto spans) {
    for (const auto [start, end] : spans) times->push_back(static_cast<double>(end - start) / 1e3);
  });
  runtime_.wait_if_allowed();
  outputs.arrays();
  return *times;
}

std::unique_ptr<Executable> GpuModule::prepare(const ir::Graph& graph,
                                               std::span<const Array> weights,
                                               const PrepareOptions& options) {
  if (options.on_progress) options.on_progress({.stage = "generating kernels"});
  compiler::Compilation compilation =
      compiler::compile(graph, workspace_.runtime().target(), compile_options(options));
  const auto lock = workspace_.runtime().lock_cancellably();
  const auto note_programs = [&](const plan::Plan& plan) {
    for (const plan::Program& program : plan.programs) {
      source_hashes_.insert(std::hash<std::string>{}(program.source));
    }
  };
  note_programs(compilation.plan);
  for (const plan::Constant& constant : compilation.constants) note_programs(constant.plan);
  return load(std::move(compilation), weights, options);
}

int64_t GpuModule::program_count() const {
  const auto lock = workspace_.runtime().lock();
  return std::ssize(source_hashes_);
}

std::unique_ptr<GpuExecutable> GpuModule::load(compiler::Compilation compilation,
                                               std::span<const Array> weights,
                                               const PrepareOptions& options) {
  return std::make_unique<GpuExecutable>(
      workspace_.runtime(),
      workspace_.load(std::move(compilation.plan), compilation.constants, weights,
                      options.on_progress, options.lookup_tables),
      options.makes_state ? runtime::Purpose::State : runtime::Purpose::Tensors);
}

void GpuModule::trim() {
  const auto lock = workspace_.runtime().lock();
  workspace_.scratch()->trim();
}

GpuEngine::GpuEngine(std::unique_ptr<device::Device> device, const DeviceOptions& options,
                     runtime::Waiting waiting)
    : runtime_(new runtime::Runtime(std::move(device), options, waiting), close_runtime) {}

DeviceArrayPtr GpuEngine::upload(const Array& array) {
  return std::make_shared<GpuArray>(runtime::upload(runtime_, array));
}

Readback GpuEngine::read(std::span<const DeviceArrayPtr> arrays, Read what) {
  std::vector<runtime::Value> values = values_of(arrays);
  if (what == Read::Status) {
    for (runtime::Value& value : values) value.shape = {0};
  }
  return runtime::read(*runtime_, values);
}

void GpuEngine::download_into(std::span<const DeviceArrayPtr> arrays,
                              std::span<std::byte* const> destinations) {
  try {
    wait(runtime::read(*runtime_, values_of(arrays), destinations));
  } catch (...) {
    synchronize();  // No read may outlive its destination.
    throw;
  }
}

// An executor copies an input whose memory is shared before it overwrites it.
DeviceArrayPtr GpuEngine::share(const DeviceArrayPtr& array) {
  return std::make_shared<GpuArray>(GpuArray::of(array));
}

void GpuEngine::confirm(const DeviceArrayPtr& array) {
  wait(Readback({}, GpuArray::of(array).outcomes));
}

void GpuEngine::synchronize() {
  const auto lock = runtime_->lock_cancellably();
  runtime_->wait_if_allowed();
}

void GpuEngine::await(const Readback& readback) {
  if constexpr (!kIsBrowser) {
    // A driver can block only until all of its work is done.
    const auto poll = [&] {
      const auto lock = runtime_->lock_cancellably();
      runtime_->retry_on_oom([&] { runtime_->device().poll(/*wait=*/false); });
      return readback.is_ready();
    };
    device::poll_for_a_while(info(), poll, /*may_block=*/false);
  }
}

void GpuEngine::trim() {
  const auto lock = runtime_->lock_cancellably();
  runtime_->free_spare_memory();
  runtime_->programs().trim();
}

void GpuEngine::warn(const std::string& message) {
  check_process();
  runtime_->warn(message);
}

void GpuEngine::build_programs(std::span<const plan::Plan* const> plans) {
  const auto lock = runtime_->lock();
  runtime_->retry_on_oom([&] { runtime_->programs().compile(plans); });
}

}  // namespace weft::engine
