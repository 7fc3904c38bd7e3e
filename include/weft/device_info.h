/// Descriptions of adapters, the options for opening a device, and progress reports.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

enum class DeviceKind {
  Discrete,    ///< A GPU with memory of its own.
  Integrated,  ///< A GPU that shares the host's memory, or one of unknown kind.
  Software,    ///< A driver that runs shaders on the host's processor.
  Reference,   ///< The `cpu` device: a plain evaluator, for checking rather than speed.
};

/// "discrete", "integrated", "software" or "reference".
std::string_view name_of(DeviceKind kind);

struct DeviceInfo {
  std::string backend;  ///< What `Device::open` calls it: "vulkan", "webgpu", "gl" or "cpu".
  int adapter = 0;      ///< Its index among the backend's adapters.
  std::string name;
  DeviceKind kind = DeviceKind::Reference;
  std::string driver;                     ///< The native API and the driver's version.
  std::map<std::string, int64_t> limits;  ///< By the names of the backend's API.
  std::vector<std::string> features;      ///< By the names of the backend's API.

  bool is_hardware() const {
    return kind == DeviceKind::Discrete || kind == DeviceKind::Integrated;
  }
};

/// The result of one check of `Device::test`.
struct DeviceCheck {
  std::string name;
  std::string failure;  ///< Empty if the check passed.
  /// Whether it checks an optional fast path, which Weft does without if it fails.
  bool is_optional = false;
};

enum class PowerPreference { HighPerformance, LowPower };

struct DeviceOptions {
  PowerPreference power = PowerPreference::HighPerformance;
  /// Takes this adapter (see `DeviceInfo::adapter`), whatever `power` says.
  std::optional<int> adapter;
  /// If false, the device keeps to the limits that its API guarantees and has no optional feature.
  bool full_limits = true;
  /// How much released memory is kept for reuse.
  int64_t pool_bytes = int64_t{256} << 20;
  /// Gets each warning as one line. If unset, warnings go to standard error.
  std::function<void(std::string_view message)> on_warning;
  /// If false, the device opens without the results that `Model::tune` has stored for it.
  bool load_tuning = true;
};

/// How far a long operation has come.
struct Progress {
  std::string_view stage;  ///< Such as "compiling shaders".
  int64_t done = 0;
  int64_t total = 0;  ///< Zero if unknown.
};

/// Called on the thread that started the operation.
using ProgressCallback = std::function<void(const Progress&)>;

}  // namespace weft
