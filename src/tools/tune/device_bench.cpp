#include "tools/tune/device_bench.h"

#include <chrono>
#include <limits>
#include <set>

#include "engine/engines.h"
#include "engine/gpu_engine.h"
#include "tools/tune/agreement.h"
#include "base/error.h"
#include "runtime/device/parallel.h"

namespace weft::api::tuner {
namespace {

using compiler::Compilation;
using runtime::Executor;
using SlotKind = plan::Slot::Kind;

/// Short runs are repeated more often than long ones.
struct Repeats {
  int least;
  int most;
  double seconds;
};

constexpr Repeats kTimedRuns{3, 12, 0.04};
// A GPU that idled while shaders compiled runs several times slower for a quarter of a second.
constexpr Repeats kWakeUp{1, std::numeric_limits<int>::max(), 0.4};
constexpr Repeats kDuelPairs{7, 201, 1};

/// The monitor would slow the runs down, and fill up with them.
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

double tolerance_of(const plan::Plan& plan, Precision precision) {
  double tolerance = tolerance_for(precision == Precision::F16 ? DType::F16 : DType::F32);
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    for (const auto* operands : {&dispatch.reads, &dispatch.writes}) {
      for (const plan::Operand& operand : *operands) {
        tolerance = std::max(tolerance, tolerance_for(operand.dtype));
      }
    }
  }
  return tolerance;
}

Array zeros_like(const Array& array) {
  return {array.dtype(), array.shape(), std::vector<std::byte>(array.bytes().size())};
}

Fault fault_of(const Error& error) {
  return {error.what(),
          error.kind() == ErrorKind::OutOfMemory || error.kind() == ErrorKind::Unsupported};
}

class DeviceBench final : public Bench {
 public:
  DeviceBench(const Workload& workload, std::span<const Array> inputs)
      : workload_(workload),
        inputs_(inputs),
        workspace_(workspace_of(workload.module)),
        runtime_(workspace_.runtime()),
        pause_(runtime_.monitor()),
        compiled_defaults_(compile({})),
        tolerance_(tolerance_of(compiled_defaults_.plan, workload.options.precision)),
        defaults_(load(compiled_defaults_, workload.options.on_progress)),
        expected_(run(*defaults_)) {
    std::ranges::transform(inputs, std::back_inserter(zeros_), zeros_like);
  }

  // Some candidates need far more scratch memory than the winners.
  ~DeviceBench() override {
    const auto lock = runtime_.lock();
    workspace_.scratch()->trim();
  }

  bool has_timestamps() const override { return runtime_.device().has_timestamps(); }
  int threads() const override { return device::host_threads(); }

  double now_seconds() const override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  void warn(const std::string& message) override {
    const auto lock = runtime_.lock();
    runtime_.warn(message);
  }

  // Failures are passed over here: `time` meets them again, and can tell whose they are.
  void prepare(std::span<const Winners> rounds) override {
    prepared_.clear();
    std::mutex mutex;
    device::parallel_for(rounds.size(), [&](size_t i) {
      attempt([&] {
        Compilation compilation = compile(rounds[i]);
        const std::lock_guard lock(mutex);
        prepared_.emplace(rounds[i], std::move(compilation));
      });
    });
    std::vector<const plan::Plan*> plans;
    for (const auto& [round, compilation] : prepared_) plans.push_back(&compilation.plan);
    const auto lock = runtime_.lock();
    attempt([&] { runtime_.programs().compile(plans); });
    if (runtime_.device().info().is_hardware()) repeat(kWakeUp, [&] { run(*defaults_); });
  }

  TimedRun time(const Winners& candidates) override {
    if (candidates.empty()) return time(*defaults_, compiled_defaults_.plan);
    TimedRun timed;
    timed.fault = with_checked(candidates, [&](Executor& executor, const plan::Plan& plan) {
      timed = time(executor, plan);
    });
    return timed;
  }

  Duel duel(const Winners& candidates) override {
    Duel result;
    const auto fight = [&](Executor& tuned, const plan::Plan&) {
      run(*defaults_);
      repeat(kDuelPairs, [&] {
        const bool tuned_goes_first = result.tuned_ms.size() % 2 == 0;
        if (tuned_goes_first) result.tuned_ms.push_back(time_whole_ms(tuned));
        result.default_ms.push_back(time_whole_ms(*defaults_));
        if (!tuned_goes_first) result.tuned_ms.push_back(time_whole_ms(tuned));
      });
    };
    if (candidates.empty()) {
      fight(*defaults_, compiled_defaults_.plan);
    } else {
      result.fault = with_checked(candidates, fight);
    }
    return result;
  }

 private:
  template <typename Work>
  static std::optional<Fault> attempt(const Work& work) {
    try {
      work();
      return std::nullopt;
    } catch (const Error& error) {
      return fault_of(error);
    }
  }

  template <typename Work>
  void repeat(const Repeats& repeats, const Work& work) const {
    const double end = now_seconds() + repeats.seconds;
    for (int i = 0; i < repeats.least || (i < repeats.most && now_seconds() < end); ++i) work();
  }

  Compilation compile(const Winners& candidates) const {
    compiler::Options options = compile_options(workload_.options);
    options.tuning.winners = candidates;
    return compiler::compile(workload_.graph, runtime_.target(), options);
  }

  std::unique_ptr<Executor> load(const Compilation& compilation,
                                 const ProgressCallback& on_progress = {}) {
    std::vector<runtime::Recipe> recipes;
    for (const auto& [value, recipe] : compilation.constants) recipes.push_back({value, recipe});
    return workspace_.load(compilation.plan, recipes, workload_.weights, on_progress);
  }

  /// A candidate may want a weight packed otherwise than the defaults have it. From then on the
  /// original stays on the device, held by a plan that does nothing.
  void hold_weights_of(const Compilation& compilation) {
    plan::Plan holder;
    for (const auto& [value, recipe] : compilation.constants) {
      const auto& known = compiled_defaults_.constants;
      if (std::ranges::count(known, value, &compiler::FoldedConstant::value) > 0) continue;
      for (const plan::Slot& slot : recipe.slots) {
        if (slot.kind == SlotKind::Weight && held_weights_.insert(slot.index).second) {
          holder.slots.push_back(slot);
        }
      }
    }
    if (holder.slots.empty()) return;
    holders_.push_back(workspace_.load(std::move(holder), {}, workload_.weights));
  }

  std::vector<Array> run(Executor& executor) const {
    return executor.run(inputs_, workload_.sizes);
  }

  /// Plans share their buffers, so right values that one leaves there could hide that the next does
  /// not write them. It does not matter if the model refuses zeros.
  void scrub(Executor& executor) const {
    attempt([&] { executor.run(zeros_, workload_.sizes); });
  }

  std::optional<Fault> check(Executor& executor) const {
    scrub(*defaults_);
    const std::vector<Array> outputs = run(executor);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const auto how = disagreement(outputs[i], expected_[i], tolerance_)) {
        return Fault{fmt::format("output {} {}", i, *how)};
      }
    }
    return std::nullopt;
  }

  /// Calls `use` if the candidates load, and give the right outputs.
  template <typename Use>
  std::optional<Fault> with_checked(const Winners& candidates, const Use& use) {
    std::optional<Fault> wrong;
    const std::optional<Fault> failure = attempt([&] {
      const auto entry = prepared_.extract(candidates);
      const Compilation compilation = entry ? std::move(entry.mapped()) : compile(candidates);
      hold_weights_of(compilation);
      const std::unique_ptr<Executor> executor = load(compilation);
      wrong = check(*executor);
      if (!wrong) use(*executor, compilation.plan);
      scrub(*executor);
    });
    if (!failure && !wrong) return std::nullopt;
    // Blame the candidates only if the device still works, and the model is repeatable.
    if (const auto unrepeatable = check(*defaults_)) {
      fail(ErrorKind::Unsupported, "cannot tune a model whose outputs vary from run to run: {}",
           unrepeatable->cause);
    }
    return failure ? failure : wrong;
  }

  double time_whole_ms(Executor& executor) const {
    const double start = now_seconds();
    run(executor);
    return (now_seconds() - start) * 1e3;
  }

  // Disturbances only ever add time, so the least is taken.
  TimedRun time(Executor& executor, const plan::Plan& plan) const {
    constexpr double kNever = std::numeric_limits<double>::infinity();
    TimedRun timed;
    const runtime::Layout layout =
        runtime::LayoutFormula(plan).evaluate(workload_.sizes, runtime_.target());
    for (const runtime::Layout::Launch& launch : layout.launches) {
      timed.launches.push_back(
          {plan.dispatches[launch.dispatch].decision, has_timestamps() ? kNever : 0});
    }
    if (!has_timestamps()) {
      timed.total_us = kNever;
      repeat(kTimedRuns,
             [&] { timed.total_us = std::min(timed.total_us, time_whole_ms(executor) * 1e3); });
      return timed;
    }

    const auto spans = std::make_shared<std::vector<device::TimeSpan>>();
    executor.observe_times([spans](std::span<const device::TimeSpan> more) {
      spans->insert(spans->end(), more.begin(), more.end());
    });
    repeat(kTimedRuns, [&] {
      spans->clear();
      run(executor);
      const auto lock = runtime_.lock();
      runtime_.catch_up();
      if (spans->size() != timed.launches.size()) {
        fail(ErrorKind::Device, "the device timed {} of {} kernels", spans->size(),
             timed.launches.size());
      }
      for (size_t i = 0; i < spans->size(); ++i) {
        const auto [start, end] = (*spans)[i];
        double& least = timed.launches[i].time_us;
        least = std::min(least, static_cast<double>(end - start) / 1e3);
      }
    });
    executor.observe_times(nullptr);
    for (const Launch& launch : timed.launches) timed.total_us += launch.time_us;
    return timed;
  }

  const Workload& workload_;
  std::span<const Array> inputs_;
  runtime::Workspace& workspace_;
  runtime::Runtime& runtime_;
  MonitorPause pause_;
  Compilation compiled_defaults_;
  double tolerance_;
  std::unique_ptr<Executor> defaults_;  // It keeps the weights on the device for all the rounds.
  std::vector<Array> expected_;
  std::vector<Array> zeros_;
  std::map<Winners, Compilation> prepared_;
  std::set<int64_t> held_weights_;
  std::vector<std::unique_ptr<Executor>> holders_;
};

}  // namespace

std::unique_ptr<Bench> make_device_bench(const Workload& workload, std::span<const Array> inputs) {
  return std::make_unique<DeviceBench>(workload, inputs);
}

}  // namespace weft::api::tuner
