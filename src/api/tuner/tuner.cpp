#include "api/tuner/tuner.h"

#include "api/tuner/device_bench.h"
#include "api/tuner/search.h"
#include "api/tuner/store.h"
#include "base/error.h"
#include "onnx/random_keys.h"

namespace weft::api::tuner {

TuneResult tune(const Device& device, const Workload& workload, std::span<const Array> inputs,
                const TuneOptions& options) {
  if (device.info().kind == DeviceKind::Reference) {
    fail(ErrorKind::Unsupported, "the cpu device has no kernels to tune");
  }
  if (!(options.budget_seconds >= 0)) {
    fail(ErrorKind::InvalidArgument, "a tuning budget must be at least 0 seconds, but it is {}",
         options.budget_seconds);
  }
  const Store store(device.info());
  // One key for all runs lets their results be compared. A graph that is not random ignores it.
  std::vector<Array> keyed(inputs.begin(), inputs.end());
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

}  // namespace weft::api::tuner
