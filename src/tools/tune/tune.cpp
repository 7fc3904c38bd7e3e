// tune: times the candidates for each of a model's kernels, and keeps those that are faster.
#include <algorithm>

#include "engine/native/tuning_cache.h"
#include "model/ahead_of_time.h"
#include "model/run.h"
#include "tensor/model/loaded_model.h"
#include "tools/tools.h"
#include "tools/tune/device_bench.h"
#include "tools/tune/search.h"

namespace weft::tools {
namespace {

using tuning::Workload;

/// Disables the monitor for a scope: tuning runs would be slowed by it, and would flood it.
class MonitorPause {
 public:
  explicit MonitorPause(PerformanceMonitor& monitor)
      : monitor_(monitor), was_enabled_(monitor.enabled()) {
    monitor_.set_enabled(false);
  }
  ~MonitorPause() { monitor_.set_enabled(was_enabled_); }
  MonitorPause(const MonitorPause&) = delete;
  MonitorPause& operator=(const MonitorPause&) = delete;

 private:
  PerformanceMonitor& monitor_;
  bool was_enabled_;
};

/// Runs the model once, and gives each distinct stage with the inputs that it first got.
std::vector<Workload> record_stages(model::Runner& runner, const NamedArrays& inputs) {
  std::vector<Workload> stages;
  std::vector<const model::CompiledStage*> seen;
  const auto record = [&](const model::CompiledStage& compiled, const model::Arguments& arguments,
                          std::span<const model::RunValue> values) {
    if (!compiled.executable || std::ranges::count(seen, &compiled) > 0) return;
    seen.push_back(&compiled);
    auto stage =
        std::get<model::Stage>(runner.build(compiled.from.get(), arguments, compiled.sizes));
    std::vector<Array> arrays;
    for (const model::RunValue& value : values) {
      arrays.push_back(value.host ? *value.host : runner.engine().download(value.device));
    }
    // One random key for all runs makes their results comparable.
    if (stage.is_random) arrays.push_back(model::RandomKeys().next());
    const std::span<const Array> weights = runner.source().weights();
    stages.push_back({std::move(stage.graph),
                      std::move(arrays),
                      {weights.begin(), weights.end()},
                      stage.shape_class.match(arguments).value(),
                      runner.prepare_options()});
  };
  model::Run::start(runner, {inputs.begin(), inputs.end()}, model::Placement::Host,
                    {.on_stage = record})
      .wait();
  return stages;
}

TuneResult tune_stage(model::Runner& runner, const Workload& workload, const TuneOptions& options) {
  engine::GpuEngine& engine = *runner.engine().gpu();
  const engine::TuningCache store(engine.info());
  const auto bench =
      make_device_bench(engine, static_cast<engine::GpuModule&>(runner.module()), workload);
  const tuning::SearchResult outcome = search(*bench, store.load(), options);
  if (outcome.winners.empty() && outcome.losers.empty()) return outcome.result;

  const auto apply = [&](TunedChoices& winners) {
    for (const std::string& key : outcome.losers) winners.erase(key);
    for (const auto& [key, name] : outcome.winners) winners[key] = name;
  };
  TunedChoices in_force = engine.winners();
  apply(in_force);
  engine.set_winners(std::move(in_force));
  if (!store.update(apply)) {
    bench->warn("the winners last only for this process: the cache folder is off or unwritable");
  }
  return outcome.result;
}

/// Roughly, how many of a stage's kernels have alternatives.
double choices_in(const Workload& stage) {
  const auto is_composite = [](const ir::Value& node) {
    return ir::info(node->op()).op_class == ir::OpClass::Composite;
  };
  return 1.0 + std::ranges::count_if(ir::topological_order(stage.graph.outputs), is_composite);
}

}  // namespace

TuneResult tune(model::Runner& runner, const NamedArrays& inputs, const TuneOptions& options) {
  if (runner.engine().gpu() == nullptr) {
    fail(ErrorKind::Unsupported, "the cpu device has no kernels to tune");
  }
  if (!(options.budget_seconds >= 0)) {
    fail(ErrorKind::InvalidArgument, "a tuning budget must be at least 0 seconds, but it is {}",
         options.budget_seconds);
  }
  const model::Runner::Lock lock = runner.lock();
  const MonitorPause pause(runner.engine().monitor());
  const std::vector<Workload> stages = record_stages(runner, inputs);
  double choices = 0;
  for (const Workload& stage : stages) choices += choices_in(stage);
  TuneResult all;
  for (const Workload& stage : stages) {
    TuneOptions share = options;
    share.budget_seconds *= choices_in(stage) / choices;
    const TuneResult own = tune_stage(runner, stage, share);
    all.default_ms += own.default_ms;
    all.tuned_ms += own.tuned_ms;
    all.changes.insert(all.changes.end(), own.changes.begin(), own.changes.end());
    all.trials.insert(all.trials.end(), own.trials.begin(), own.trials.end());
    all.complete = all.complete && own.complete;
  }
  runner.forget_stages();  // The cached stages were compiled with the old winners.
  model::AheadOfTime(runner).finish();
  return all;
}

}  // namespace weft::tools

weft::TuneResult weft::Model::tune(const NamedArrays& inputs, const TuneOptions& options) const {
  return tools::tune(loaded_->updated_runner(), inputs, options);
}
