#include "engine/native/self_check.h"

#include <cstdlib>
#include <map>
#include <mutex>

#include "base/disk_cache.h"
#include "engine/native/check_cases.h"
#include "engine/native/matrix_probe.h"
#include "engine/native/tuning_cache.h"
#include "runtime/device/drivers.h"

namespace weft::engine {
namespace {

/// Bit i stands for `fast_paths()[i]`.
using PathSet = uint32_t;
/// Stands for the kernels that take no fast path.
constexpr PathSet kPlainPath = PathSet{1} << 31;

/// Raise this when a fast path or its check changes.
constexpr uint32_t kVerdictVersion = 2;

bool contains(PathSet paths, size_t index) { return (paths >> index & 1) != 0; }

Target without(PathSet paths, Target target) {
  for (size_t i = 0; i < fast_paths().size(); ++i) {
    if (contains(paths, i)) fast_paths()[i].remove(target);
  }
  return target;
}

/// `target` with placeholders for the register layouts that a probe would look for.
Target as_if_probed(Target target) {
  if (target.matrix) target.matrix_registers.emplace();
  return target;
}

void do_without(PathSet paths, runtime::Runtime& runtime) {
  const Target& offered = runtime.device().target();
  runtime.set_target(without(paths, offered));
  if (without(paths, as_if_probed(offered)).matrix_registers) probe_matrix_registers(runtime);
}

/// Runs cases on a device, which it opens again after each failure.
class CaseRunner {
 public:
  explicit CaseRunner(const DeviceOpener& open) : open_(open) {}

  GpuEngine& engine() {
    if (!engine_) engine_ = std::make_unique<GpuEngine>(open_());
    return *engine_;
  }

  /// Empty if the case passes.
  std::string failure_of(const CheckCase& check, PathSet removed) {
    GpuEngine& device = engine();
    std::string failure;
    try {
      do_without(removed, *device.runtime());
      failure = find_wrong_result(check, device);
    } catch (const Error& error) {
      // Neither says anything of the driver.
      if (error.kind() == ErrorKind::OutOfMemory || error.kind() == ErrorKind::Cancelled) throw;
      failure = error.what();
    }
    if (!failure.empty()) engine_.reset();
    return failure;
  }

 private:
  const DeviceOpener& open_;
  std::unique_ptr<GpuEngine> engine_;
};

/// Returns the paths that fail. Each is tried without those after it, so that it alone is to blame.
PathSet check_fast_paths(CaseRunner& runner, std::vector<DeviceCheck>& results) {
  const Target offered = as_if_probed(runner.engine().target());
  PathSet failed = 0;
  for (size_t i = 0; i < fast_paths().size(); ++i) {
    const PathSet own = PathSet{1} << i;
    const PathSet removed = failed | ~(2 * own - 1);
    if (without(removed, offered) == without(removed | own, offered)) continue;
    const CheckCase& check = fast_paths()[i].check;
    const std::string failure = runner.failure_of(check, removed);
    const bool fails_anyway = !failure.empty() && !runner.failure_of(check, removed | own).empty();
    results.push_back({check.name, failure, /*is_optional=*/!fails_anyway});
    if (!failure.empty()) failed |= fails_anyway ? kPlainPath : own;
  }
  return failed;
}

/// Which paths failed on each device: in memory, for processes without a cache folder, and on disk.
class Verdicts {
 public:
  /// Never destroyed, as threads may outlive the static objects.
  static Verdicts& get() {
    static auto* const verdicts = new Verdicts;
    return *verdicts;
  }

  std::optional<PathSet> load(const DeviceInfo& device) {
    const std::string key = identity_of(device);
    if (const auto stored = disk().load(key)) return std::strtoul(stored->c_str(), nullptr, 10);
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(key);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  void store(const DeviceInfo& device, PathSet failed) {
    const std::string key = identity_of(device);
    disk().store(key, std::to_string(failed));
    const std::lock_guard lock(mutex_);
    known_[key] = failed;
  }

 private:
  static DiskCache disk() { return {cache_folder("checks"), kVerdictVersion, 1 << 20}; }

  std::mutex mutex_;
  std::map<std::string, PathSet> known_;
};

}  // namespace

void keep_sound_fast_paths(GpuEngine& engine, const DeviceOpener& open) {
  const DeviceInfo& info = engine.info();
  std::optional<PathSet> failed = Verdicts::get().load(info);
  const bool has_fast_paths = without(~PathSet{0}, engine.target()) != engine.target();
  if (!failed && has_fast_paths && !device::is_tested(info)) {
    CaseRunner runner(open);
    std::vector<DeviceCheck> results;
    Verdicts::get().store(info, failed.emplace(check_fast_paths(runner, results)));
  }
  if ((failed.value_or(0) & kPlainPath) != 0) {
    fail(ErrorKind::Device,
         "the {} driver of {} gives wrong results in plain kernels; update it, or choose another "
         "device; `weft devices --test` checks it again, and prints a report",
         info.backend, info.name);
  }
  do_without(failed.value_or(0), *engine.runtime());
  for (size_t i = 0; i < fast_paths().size(); ++i) {
    if (!contains(failed.value_or(0), i)) continue;
    engine.warn(fmt::format(
        "the driver of {} fails a check of its {}, so Weft does without, and may be slower; "
        "`weft devices --test` prints a report",
        info.name, fast_paths()[i].check.name));
  }
}

std::vector<DeviceCheck> test_device(const DeviceOpener& open) {
  CaseRunner runner(open);
  std::vector<DeviceCheck> results;
  const PathSet failed = check_fast_paths(runner, results);
  Verdicts::get().store(runner.engine().info(), failed);
  for (const CheckCase& check : kernel_checks()) {
    results.push_back({check.name, runner.failure_of(check, failed)});
  }
  return results;
}

}  // namespace weft::engine
