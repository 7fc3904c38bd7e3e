// Engine: the interface through which models and tensors use a device. An engine holds arrays,
// compiles graphs and runs them, on a GPU or on the reference evaluator.
#pragma once

#include <weft/device_info.h>
#include <weft/measure.h>
#include <weft/precision.h>

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/decision.h"
#include "base/readback.h"
#include "base/target.h"
#include "graph/ir/graph.h"

namespace weft::engine {

/// An immutable, row-major array on a device. Only the engine that made it may be given it.
class DeviceArray {
 public:
  virtual ~DeviceArray() = default;
  virtual DType dtype() const = 0;
  virtual const Shape& shape() const = 0;
};

using DeviceArrayPtr = std::shared_ptr<const DeviceArray>;

struct RunStatistics {
  int64_t dispatches = 0;
  int64_t weight_bytes = 0;
  int64_t live_bytes = 0;
  int64_t tuned_decisions = 0;
};

/// A compiled graph. `inputs[i]` is the graph's Input number i, with that node's type and shape.
/// Neither form of `run` waits for the device.
class Executable {
 public:
  virtual ~Executable() = default;

  /// The caller must not use a donated input again. No other array changes, even one that shared
  /// the donated input's memory.
  virtual std::vector<DeviceArrayPtr> run(std::span<const DeviceArrayPtr> inputs,
                                          const SymbolValues& sizes) = 0;
  /// Runs from host to host. That takes less device memory than an upload, a run and a read.
  virtual Readback run(std::span<const Array> inputs, const SymbolValues& sizes) = 0;
  /// Whether a tensor would outgrow its binding at these sizes. A graph with static shapes binds
  /// such a tensor in several segments.
  virtual bool needs_static_sizes(const SymbolValues& /*sizes*/) const { return false; }
  virtual RunStatistics last_run() const { return {}; }
};

struct PrepareOptions {
  bool fuse = true;
  ProgressCallback on_progress;
  Precision precision = Precision::F32;
  TunedChoices winners;
  /// If false, a run continues with the infinities that a float16 overflow produces.
  bool fails_on_overflow = true;
  /// Whether the results are kept for good, so that their buffers need no rounding for reuse.
  bool makes_state = false;
  /// The weights of which a run reads only a few rows. They may stay in the host's memory.
  std::span<const int64_t> lookup_tables;
};

/// A set of graphs that share weights and scratch memory, as the graphs of one model do.
class Module {
 public:
  virtual ~Module() = default;

  /// Compiles `graph` and loads its weights. `weights[i]` is the graph's Weight number i; the list
  /// may grow between calls, but its entries may not change.
  virtual std::unique_ptr<Executable> prepare(const ir::Graph& graph,
                                              std::span<const Array> weights = {},
                                              const PrepareOptions& options = {}) = 0;
  /// How many distinct shaders the module's graphs have needed.
  virtual int64_t program_count() const { return 0; }
};

/// What a read copies to the host. Status gives empty arrays, or the error of a failed run.
enum class Read : bool { Elements, Status };

class GpuEngine;

/// An engine and all that it makes are safe to use from several threads, and may be destroyed in
/// any order.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual const Target& target() const = 0;
  virtual PerformanceMonitor& monitor() = 0;
  virtual MemoryTracker& memory() = 0;
  /// Null unless the engine runs shaders.
  virtual GpuEngine* gpu() { return nullptr; }
  /// Throws if a fork has made the engine unusable. Call it before waiting for a lock, which a
  /// thread of the parent process may hold for ever.
  virtual void check_process() const {}

  virtual std::unique_ptr<Module> make_module() = 0;
  virtual DeviceArrayPtr upload(const Array& array) = 0;
  /// Starts to copy `arrays` to the host.
  virtual Readback read(std::span<const DeviceArrayPtr> arrays, Read what) = 0;
  /// An array with the same elements, which may be donated while `array` is still in use.
  virtual DeviceArrayPtr share(const DeviceArrayPtr& array) { return array; }
  /// Throws if a run that `array` came from failed. It waits only while that is unknown.
  virtual void confirm(const DeviceArrayPtr& /*array*/) {}

  /// Waits for all the work that was started. In a browser it only collects what has finished.
  virtual void synchronize() {}
  /// Waits until `readback` is ready, and not for later work. A browser cannot call it.
  virtual void await(const Readback& /*readback*/) {}
  /// Frees the memory that is kept only for reuse.
  virtual void trim() {}
  /// Tells the user, once for each message.
  virtual void warn(const std::string& message) = 0;

  /// A readback that is ready when all the work started so far has finished.
  Readback fence() { return read(std::array{upload(Array({1}, std::vector{0}))}, Read::Elements); }
  /// These two wait, so a browser cannot call them.
  std::vector<Array> wait(const Readback& readback) {
    if (!readback.is_ready()) synchronize();
    return readback.arrays();
  }
  Array download(const DeviceArrayPtr& array) { return wait(read({&array, 1}, Read::Elements))[0]; }

  /// The candidates that tuning has chosen for this device.
  TunedChoices winners() const {
    const std::lock_guard lock(winners_mutex_);
    return winners_;
  }
  void set_winners(TunedChoices winners) {
    const std::lock_guard lock(winners_mutex_);
    winners_ = std::move(winners);
  }

 private:
  mutable std::mutex winners_mutex_;
  TunedChoices winners_;
};

}  // namespace weft::engine
