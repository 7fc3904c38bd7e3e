// What Model and Tensor need of a device: to hold values, and to run graphs on them.
#pragma once

#include <weft/array.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/explain.h>
#include <weft/precision.h>

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/decision.h"
#include "base/target.h"
#include "graph/ir/graph.h"

namespace weft::runtime {
class Runtime;
}

namespace weft::api {

/// A row-major tensor that an engine holds. Only that engine may be given it.
class StoredValue {
 public:
  virtual ~StoredValue() = default;
  virtual DType dtype() const = 0;
  virtual const Shape& shape() const = 0;
  /// Whether it is the start of a larger value. Only model/cache.h makes or takes those.
  virtual bool is_prefix() const { return false; }
};

using Stored = std::shared_ptr<const StoredValue>;

struct RunStatistics {
  int64_t dispatches = 0;
  int64_t weight_bytes = 0;
  int64_t live_bytes = 0;
  int64_t tuned_decisions = 0;
};

/// A graph that is ready to run. `inputs[i]` is the graph's Input number i, in that node's type and
/// shape.
class Executable {
 public:
  virtual ~Executable() = default;

  /// Need not wait for the results. A donated input must not be used again; other stored values
  /// never change, even if they shared its memory.
  virtual std::vector<Stored> run(std::span<const Stored> inputs, const SymbolValues& sizes) = 0;
  /// As uploading, running and downloading, but with one wait and less memory.
  virtual std::vector<Array> run(std::span<const Array> inputs, const SymbolValues& sizes) = 0;
  virtual RunStatistics last_run() const = 0;
};

struct PrepareOptions {
  bool fuse = true;
  ProgressCallback on_progress;
  Precision precision = Precision::F32;
  Winners winners;
  /// If false, a run goes on with the infinities that an overflow of float16 makes.
  bool fails_on_overflow = true;
};

/// Graphs that share weights and scratch memory, as those of one model do.
class Module {
 public:
  virtual ~Module() = default;

  /// `weights[i]` is the graph's Weight number i. The table may grow between calls, but not change.
  virtual std::unique_ptr<Executable> prepare(const ir::Graph& graph,
                                              std::span<const Array> weights = {},
                                              const PrepareOptions& options = {}) = 0;
  /// The distinct shaders that its graphs have needed.
  virtual int64_t program_count() const = 0;
};

/// The state behind a weft::Device. It and all that it makes are safe to use from several threads,
/// and may be destroyed in any order.
class Engine {
 public:
  static Engine& of(const Device& device) {
    if (!device.engine_) throw Error(ErrorKind::InvalidArgument, "this Device is moved from");
    return *device.engine_;
  }
  static Device make_device(std::shared_ptr<Engine> engine) { return Device(std::move(engine)); }

  virtual ~Engine() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Target& target() const = 0;
  virtual PerformanceMonitor& monitor() = 0;
  virtual MemoryTracker& memory() = 0;
  /// Null unless the engine runs shaders.
  virtual std::shared_ptr<runtime::Runtime> runtime() const { return nullptr; }
  /// The device that the user knows, if this engine only wraps it.
  virtual const Device* stands_in_for() const { return nullptr; }

  /// Throws if a fork has made the engine unusable. Call it before waiting for a lock, which a
  /// thread of the parent may hold for good.
  virtual void check_process() const {}

  virtual Stored upload(const Array& array) = 0;
  /// Waits for the value, and throws if a run that it came from failed.
  virtual Array download(const Stored& value) = 0;
  /// Throws if a run that the value came from failed. Waits only while that is unknown.
  virtual void confirm(const Stored& /*value*/) {}
  /// The same elements, which may be donated while `value` is still in use.
  virtual Stored share(const Stored& value) = 0;
  virtual std::unique_ptr<Module> make_module() = 0;

  virtual void synchronize() = 0;
  virtual void trim() = 0;
  /// Tells the user, once for each message.
  virtual void warn(const std::string& message) = 0;

  /// What tuning has found for this device.
  Winners winners() const {
    const std::lock_guard lock(winners_mutex_);
    return winners_;
  }
  void set_winners(Winners winners) {
    const std::lock_guard lock(winners_mutex_);
    winners_ = std::move(winners);
  }

 private:
  mutable std::mutex winners_mutex_;
  Winners winners_;
};

/// The kernels that `graph` compiles to. It touches no device.
Explanation explain(const ir::Graph& graph, const Target& target, const SymbolValues& sizes,
                    const ExplainOptions& options, const PrepareOptions& preparing);

}  // namespace weft::api
