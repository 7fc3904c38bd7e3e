#include "tools/tune/device_bench.h"

#include <chrono>
#include <limits>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "tools/comparison.h"

namespace weft::tools::tuning {
namespace {

using compiler::Compilation;
using engine::GpuExecutable;

/// Short runs are repeated more often than long ones.
struct Repeats {
  int least;
  int most;
  double seconds;
};

constexpr Repeats kTimedRuns{3, 12, 0.04};
// A GPU that idled while shaders compiled runs several times slower for a quarter of a second.
constexpr Repeats kWakeUp{1, std::numeric_limits<int>::max(), 0.4};
constexpr Repeats kTimedPairs{7, 201, 1};

double tolerance_of(const plan::Plan& plan, Precision precision) {
  DType rounding = precision == Precision::F16 ? DType::F16 : DType::F32;
  for (const plan::Dispatch& dispatch : plan.dispatches) {
    for (const plan::Operand& read : dispatch.reads) rounding = coarser(rounding, read.dtype);
    for (const plan::Operand& write : dispatch.writes) rounding = coarser(rounding, write.dtype);
  }
  return Tolerance::of(rounding, /*scale=*/1).reordering;
}

class DeviceBench final : public Bench {
 public:
  DeviceBench(engine::GpuEngine& engine, engine::GpuModule& module, const Workload& workload)
      : engine_(engine),
        module_(module),
        workload_(workload),
        compiled_defaults_(compile({})),
        tolerance_(tolerance_of(compiled_defaults_.plan, workload.options.precision)),
        defaults_(module.load(compiled_defaults_, workload.weights, workload.options)),
        expected_(run(*defaults_)) {
    for (const Array& x : workload.inputs) {
      zeros_.emplace_back(x.dtype(), x.shape(), std::vector<std::byte>(x.bytes().size()));
    }
  }

  // Some candidates need far more scratch memory than the winners.
  ~DeviceBench() override { module_.trim(); }

  bool has_timestamps() const override { return engine_.has_timestamps(); }
  int threads() const override { return host_threads(); }

  double now_seconds() const override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  void warn(const std::string& message) override { engine_.warn(message); }

  // Failures are ignored here: `time` meets them again, and can attribute them to candidates.
  void prepare(std::span<const TunedChoices> rounds) override {
    prepared_.clear();
    std::mutex mutex;
    parallel_for(rounds.size(), [&](size_t i) {
      attempt([&] {
        Compilation compilation = compile(rounds[i]);
        const std::lock_guard lock(mutex);
        prepared_.emplace(rounds[i], std::move(compilation));
      });
    });
    std::vector<const plan::Plan*> plans;
    for (const auto& [round, compilation] : prepared_) plans.push_back(&compilation.plan);
    attempt([&] { engine_.build_programs(plans); });
    if (engine_.info().is_hardware()) repeat(kWakeUp, [&] { run(*defaults_); });
  }

  TimedRun time(const TunedChoices& candidates) override {
    if (candidates.empty()) return time(*defaults_);
    TimedRun timed;
    timed.failure =
        with_checked(candidates, [&](GpuExecutable& executable) { timed = time(executable); });
    return timed;
  }

  PairedTimings time_paired(const TunedChoices& candidates) override {
    PairedTimings result;
    const auto time_pairs = [&](GpuExecutable& tuned) {
      run(*defaults_);
      repeat(kTimedPairs, [&] {
        const bool tuned_goes_first = result.tuned_ms.size() % 2 == 0;
        if (tuned_goes_first) result.tuned_ms.push_back(time_whole_ms(tuned));
        result.default_ms.push_back(time_whole_ms(*defaults_));
        if (!tuned_goes_first) result.tuned_ms.push_back(time_whole_ms(tuned));
      });
    };
    if (candidates.empty()) {
      time_pairs(*defaults_);
    } else {
      result.failure = with_checked(candidates, time_pairs);
    }
    return result;
  }

 private:
  template <typename Work>
  static std::optional<Failure> attempt(const Work& work) {
    try {
      work();
      return std::nullopt;
    } catch (const Error& error) {
      return Failure{error.what(), error.kind() == ErrorKind::OutOfMemory ||
                                       error.kind() == ErrorKind::Unsupported};
    }
  }

  template <typename Work>
  void repeat(const Repeats& repeats, const Work& work) const {
    const double end = now_seconds() + repeats.seconds;
    for (int i = 0; i < repeats.least || (i < repeats.most && now_seconds() < end); ++i) work();
  }

  Compilation compile(const TunedChoices& candidates) const {
    compiler::Options options = engine::compile_options(workload_.options);
    options.tuning.winners = candidates;
    return compiler::compile(workload_.graph, engine_.target(), options);
  }

  /// A candidate may pack a weight differently from the defaults. The unpacked weight then stays on
  /// the device, held by an empty plan.
  void hold_weights_of(const Compilation& compilation) {
    plan::Plan holder;
    for (const auto& [identity, constant] : compilation.constants) {
      const auto& known = compiled_defaults_.constants;
      if (std::ranges::count(known, identity, &plan::Constant::identity) > 0) continue;
      for (const plan::Slot& slot : constant.slots) {
        if (slot.kind == plan::Slot::Kind::Weight && held_weights_.insert(slot.index).second) {
          holder.slots.push_back(slot);
        }
      }
    }
    if (holder.slots.empty()) return;
    holders_.push_back(module_.load({std::move(holder)}, workload_.weights));
  }

  std::vector<Array> run(GpuExecutable& executable) const {
    return engine_.wait(executable.run(workload_.inputs, workload_.sizes));
  }

  /// Runs on zeros. Plans share buffers, so correct values left by one plan could hide that the
  /// next plan fails to write them. A model that rejects zeros does no harm.
  void overwrite_buffers(GpuExecutable& executable) const {
    attempt([&] { engine_.wait(executable.run(zeros_, workload_.sizes)); });
  }

  std::optional<Failure> check(GpuExecutable& executable) const {
    overwrite_buffers(*defaults_);
    const std::vector<Array> outputs = run(executable);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const auto how = disagreement(outputs[i], expected_[i], tolerance_)) {
        return Failure{fmt::format("output {} {}", i, *how)};
      }
    }
    return std::nullopt;
  }

  /// Calls `use` if the candidates load, and give the right outputs.
  template <typename Use>
  std::optional<Failure> with_checked(const TunedChoices& candidates, const Use& use) {
    std::optional<Failure> wrong;
    const std::optional<Failure> error = attempt([&] {
      const auto entry = prepared_.extract(candidates);
      Compilation compilation = entry ? std::move(entry.mapped()) : compile(candidates);
      hold_weights_of(compilation);
      const std::unique_ptr<GpuExecutable> executable =
          module_.load(std::move(compilation), workload_.weights);
      wrong = check(*executable);
      if (!wrong) use(*executable);
      overwrite_buffers(*executable);
    });
    if (!error && !wrong) return std::nullopt;
    // Blame the candidates only if the device still works, and the model is repeatable.
    if (const auto unrepeatable = check(*defaults_)) {
      fail(ErrorKind::Unsupported, "cannot tune a model whose outputs vary from run to run: {}",
           unrepeatable->cause);
    }
    return error ? error : wrong;
  }

  double time_whole_ms(GpuExecutable& executable) const {
    const double start = now_seconds();
    run(executable);
    return (now_seconds() - start) * 1e3;
  }

  // Noise only ever adds time, so the minimum is taken.
  TimedRun time(GpuExecutable& executable) const {
    constexpr double kNever = std::numeric_limits<double>::infinity();
    TimedRun timed;
    for (const plan::Dispatch* dispatch : executable.dispatches(workload_.sizes)) {
      timed.launches.push_back({dispatch->decisions, has_timestamps() ? kNever : 0});
    }
    if (!has_timestamps()) {
      timed.total_us = kNever;
      repeat(kTimedRuns,
             [&] { timed.total_us = std::min(timed.total_us, time_whole_ms(executable) * 1e3); });
      return timed;
    }

    repeat(kTimedRuns, [&] {
      const std::vector<double> times = executable.time(workload_.inputs, workload_.sizes);
      if (times.size() != timed.launches.size()) {
        fail(ErrorKind::Device, "the device timed {} of {} kernels", times.size(),
             timed.launches.size());
      }
      for (size_t i = 0; i < times.size(); ++i) {
        timed.launches[i].time_us = std::min(timed.launches[i].time_us, times[i]);
      }
    });
    for (const Launch& launch : timed.launches) timed.total_us += launch.time_us;
    return timed;
  }

  engine::GpuEngine& engine_;
  engine::GpuModule& module_;
  const Workload& workload_;
  Compilation compiled_defaults_;
  double tolerance_;
  std::unique_ptr<GpuExecutable> defaults_;  // Keeps the weights on the device between rounds.
  std::vector<Array> expected_;
  std::vector<Array> zeros_;
  std::map<TunedChoices, Compilation> prepared_;
  std::set<int64_t> held_weights_;
  std::vector<std::unique_ptr<GpuExecutable>> holders_;
};

}  // namespace

std::unique_ptr<Bench> make_device_bench(engine::GpuEngine& engine, engine::GpuModule& module,
                                         const Workload& workload) {
  return std::make_unique<DeviceBench>(engine, module, workload);
}

}  // namespace weft::tools::tuning
