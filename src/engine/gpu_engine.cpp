#include "engine/gpu_engine.h"

#include <cstdlib>
#include <unordered_set>

#include "engine/engines.h"

namespace weft::api {
namespace {

struct GpuValue final : StoredValue {
  explicit GpuValue(runtime::Value held) : value(std::move(held)) {}

  DType dtype() const override { return value.dtype; }
  const Shape& shape() const override { return value.shape; }

  runtime::Value value;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(std::unique_ptr<runtime::Executor> executor, int64_t tuned_decisions)
      : executor_(std::move(executor)), tuned_decisions_(tuned_decisions) {}

  std::vector<Stored> run(std::span<const Stored> inputs, const SymbolValues& sizes) override {
    std::vector<const runtime::Value*> values;
    for (const Stored& input : inputs) values.push_back(&value_of(input));
    std::vector<Stored> outputs;
    for (runtime::Value& output : executor_->run(values, sizes)) {
      outputs.push_back(to_stored(std::move(output)));
    }
    return outputs;
  }

  std::vector<Array> run(std::span<const Array> inputs, const SymbolValues& sizes) override {
    return executor_->run(inputs, sizes);
  }

  RunStatistics last_run() const override {
    const runtime::Executor::Statistics last = executor_->statistics();
    return {last.dispatches, last.constant_bytes, last.live_bytes, tuned_decisions_};
  }

 private:
  std::unique_ptr<runtime::Executor> executor_;
  int64_t tuned_decisions_;
};

int64_t count_tuned(const plan::Plan& plan, const Winners& winners) {
  return std::ranges::count_if(winners, [&](const auto& winner) {
    return std::ranges::any_of(plan.dispatches, [&](const plan::Dispatch& dispatch) {
      return dispatch.decision.taken > 0 && dispatch.decision.key == winner.first;
    });
  });
}

class GpuModule final : public Module {
 public:
  explicit GpuModule(const runtime::RuntimePtr& runtime) : runtime_(runtime), workspace_(runtime) {}

  std::unique_ptr<Executable> prepare(const ir::Graph& graph, std::span<const Array> weights,
                                      const PrepareOptions& options) override {
    if (options.on_progress) options.on_progress({.stage = "generating kernels"});
    compiler::Compilation compilation =
        compiler::compile(graph, runtime_->target(), compile_options(options));
    const int64_t tuned = count_tuned(compilation.plan, options.winners);

    const auto lock = runtime_->take_turn();
    note_programs(compilation.plan);
    std::vector<runtime::Recipe> recipes;
    for (compiler::FoldedConstant& constant : compilation.constants) {
      note_programs(constant.recipe);
      recipes.push_back({constant.value, std::move(constant.recipe)});
    }
    return std::make_unique<GpuExecutable>(
        workspace_.load(std::move(compilation.plan), recipes, weights, options.on_progress), tuned);
  }

  int64_t program_count() const override {
    const auto lock = runtime_->lock();
    return std::ssize(source_hashes_);
  }

  runtime::Workspace& workspace() { return workspace_; }

 private:
  void note_programs(const plan::Plan& plan) {
    for (const plan::Program& program : plan.programs) {
      source_hashes_.insert(std::hash<std::string>{}(program.source));
    }
  }

  runtime::RuntimePtr runtime_;
  runtime::Workspace workspace_;
  std::unordered_set<size_t> source_hashes_;
};

class GpuEngine final : public Engine {
 public:
  explicit GpuEngine(runtime::RuntimePtr runtime) : runtime_(std::move(runtime)) {}

  const DeviceInfo& info() const override { return runtime_->device().info(); }
  const Target& target() const override { return runtime_->target(); }
  PerformanceMonitor& monitor() override { return runtime_->monitor(); }
  MemoryTracker& memory() override { return runtime_->memory(); }
  runtime::RuntimePtr runtime() const override { return runtime_; }
  void check_process() const override { check_drivers_usable(); }

  Stored upload(const Array& array) override { return to_stored(runtime::upload(runtime_, array)); }

  Array download(const Stored& value) override {
    return runtime::download(*runtime_, {&value_of(value), 1}).front();
  }

  void confirm(const Stored& value) override {
    const runtime::Outcomes& outcomes = value_of(value).outcomes;
    if (outcomes.empty()) return;
    const auto lock = runtime_->take_turn();
    if (!std::ranges::all_of(outcomes, &runtime::Outcome::known)) runtime_->catch_up();
    runtime::check(outcomes);
  }

  // An executor copies an input whose memory is shared before it overwrites it.
  Stored share(const Stored& value) override { return to_stored(value_of(value)); }

  std::unique_ptr<Module> make_module() override { return std::make_unique<GpuModule>(runtime_); }

  void synchronize() override {
    const auto lock = runtime_->take_turn();
    runtime_->catch_up();
  }

  void warn(const std::string& message) override {
    const auto lock = runtime_->lock();
    runtime_->warn(message);
  }

  void trim() override {
    const auto lock = runtime_->take_turn();
    runtime_->free_spare_memory();
    runtime_->programs().trim();
  }

 private:
  runtime::RuntimePtr runtime_;
};

}  // namespace

const runtime::Value& value_of(const Stored& stored) {
  return static_cast<const GpuValue&>(*stored).value;
}

Stored to_stored(runtime::Value value) { return std::make_shared<GpuValue>(std::move(value)); }

runtime::Workspace& workspace_of(Module& module) {
  return static_cast<GpuModule&>(module).workspace();
}

std::shared_ptr<Engine> make_gpu_engine(runtime::RuntimePtr runtime) {
  return std::make_shared<GpuEngine>(std::move(runtime));
}

std::shared_ptr<Engine> make_gpu_engine(std::unique_ptr<device::Device> device,
                                        const DeviceOptions& options) {
  const auto close = [](const runtime::Runtime* runtime) {
    if (are_drivers_usable()) delete runtime;
  };
  return make_gpu_engine(
      runtime::RuntimePtr(new runtime::Runtime(std::move(device), options), close));
}

compiler::Options compile_options(const PrepareOptions& options) {
  const char* verify = std::getenv("WEFT_VERIFY");
  return {.fuse = options.fuse,
          .verify = verify != nullptr && std::string_view(verify) == "1",
          .precision = options.precision,
          .fails_on_overflow = options.fails_on_overflow,
          .tuning = {.winners = options.winners}};
}

}  // namespace weft::api
