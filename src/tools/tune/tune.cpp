#include "tools/tune/tune.h"

#include <algorithm>

#include "tools/tune/device_bench.h"
#include "tools/tune/search.h"
#include "engine/native/tuning_cache.h"
#include "base/error.h"
#include "model/random_keys.h"

namespace weft::api::tuner {
namespace {

TuneResult tune_stage(const Device& device, const Workload& workload, const TuneOptions& options) {
  const Store store(device.info());
  // One key for all runs lets their results be compared. A graph that is not random ignores it.
  std::vector<Array> keyed = workload.inputs;
  keyed.push_back(onnx::RandomKeys().next());
  const std::unique_ptr<Bench> bench = make_device_bench(workload, keyed);
  const Findings findings = search(*bench, store.load(), options);
  if (findings.winners.empty() && findings.losers.empty()) return findings.result;

  const auto apply = [&](Winners& winners) {
    for (const std::string& key : findings.losers) winners.erase(key);
    for (const auto& [key, name] : findings.winners) winners[key] = name;
  };
  Engine& engine = Engine::of(device);
  Winners in_force = engine.winners();
  apply(in_force);
  engine.set_winners(std::move(in_force));
  if (!store.update(apply)) {
    bench->warn("the winners last only for this process: the cache folder is off or unwritable");
  }
  return findings.result;
}

/// Roughly, how many of a stage's kernels have alternatives.
double choices_in(const Workload& stage) {
  const auto is_composite = [](const ir::Value& node) {
    return ir::info(node->op()).op_class == ir::OpClass::Composite;
  };
  return 1.0 + std::ranges::count_if(ir::topological_order(stage.graph.outputs), is_composite);
}

}  // namespace

TuneResult tune(const Device& device, std::span<const Workload> stages,
                const TuneOptions& options) {
  if (device.info().kind == DeviceKind::Reference) {
    fail(ErrorKind::Unsupported, "the cpu device has no kernels to tune");
  }
  if (!(options.budget_seconds >= 0)) {
    fail(ErrorKind::InvalidArgument, "a tuning budget must be at least 0 seconds, but it is {}",
         options.budget_seconds);
  }
  double choices = 0;
  for (const Workload& stage : stages) choices += choices_in(stage);
  TuneResult all;
  for (const Workload& stage : stages) {
    TuneOptions share = options;
    share.budget_seconds *= choices_in(stage) / choices;
    const TuneResult own = tune_stage(device, stage, share);
    all.default_ms += own.default_ms;
    all.tuned_ms += own.tuned_ms;
    all.changes.insert(all.changes.end(), own.changes.begin(), own.changes.end());
    all.trials.insert(all.trials.end(), own.trials.begin(), own.trials.end());
    all.complete = all.complete && own.complete;
  }
  return all;
}

}  // namespace weft::api::tuner
