// The Engine that compiles graphs to shaders and runs them on a GPU. Beyond the Engine interface it
// offers what the tuner needs: loading a given compilation, and timing each dispatch.
#pragma once

#include <unordered_set>

#include "compiler/compile.h"
#include "engine/engine.h"
#include "runtime/workspace.h"

namespace weft::engine {

/// With WEFT_VERIFY=1 in the environment, the options make the compiler verify each stage.
compiler::Options compile_options(const PrepareOptions& options);

struct GpuArray final : DeviceArray {
  /// `array` must come from a GpuEngine.
  static const runtime::Value& of(const DeviceArrayPtr& array) {
    return static_cast<const GpuArray&>(*array).value;
  }

  explicit GpuArray(runtime::Value held) : value(std::move(held)) {}

  DType dtype() const override { return value.dtype; }
  const Shape& shape() const override { return value.shape; }

  runtime::Value value;
};

class GpuExecutable final : public Executable {
 public:
  GpuExecutable(runtime::Runtime& runtime, std::unique_ptr<runtime::Executor> executor,
                runtime::Purpose results);

  std::vector<DeviceArrayPtr> run(std::span<const DeviceArrayPtr> inputs,
                                  const SymbolValues& sizes) override;
  Readback run(std::span<const Array> inputs, const SymbolValues& sizes) override;
  bool needs_static_sizes(const SymbolValues& sizes) const override;
  RunStatistics last_run() const override;

  /// The dispatches that have work at these sizes, in order.
  std::vector<const plan::Dispatch*> dispatches(const SymbolValues& sizes) const;
  /// Runs, waits, and returns the microseconds of each of `dispatches`. Needs timestamp queries.
  std::vector<double> time(std::span<const Array> inputs, const SymbolValues& sizes);

 private:
  runtime::Runtime& runtime_;  // The executor keeps it alive.
  std::unique_ptr<runtime::Executor> executor_;
  runtime::Purpose results_;
  Dims unbounded_operands_;
  int64_t tuned_decisions_;
};

class GpuModule final : public Module {
 public:
  explicit GpuModule(const runtime::RuntimePtr& runtime) : workspace_(runtime) {}

  std::unique_ptr<Executable> prepare(const ir::Graph& graph, std::span<const Array> weights,
                                      const PrepareOptions& options) override;
  int64_t program_count() const override;

  /// The second half of `prepare`: builds the shaders and puts the constants on the device.
  std::unique_ptr<GpuExecutable> load(compiler::Compilation compilation,
                                      std::span<const Array> weights,
                                      const PrepareOptions& options = {});
  /// Frees the scratch buffers, which the next run allocates again.
  void trim();

 private:
  runtime::Workspace workspace_;
  std::unordered_set<size_t> source_hashes_;
};

class GpuEngine final : public Engine {
 public:
  explicit GpuEngine(std::unique_ptr<device::Device> device, const DeviceOptions& options = {},
                     runtime::Waiting waiting = runtime::Waiting::Allowed);

  const DeviceInfo& info() const override { return runtime_->device().info(); }
  const Target& target() const override { return runtime_->target(); }
  PerformanceMonitor& monitor() override { return runtime_->monitor(); }
  MemoryTracker& memory() override { return runtime_->memory(); }
  GpuEngine* gpu() override { return this; }
  void check_process() const override { check_drivers_usable(); }

  std::unique_ptr<Module> make_module() override { return std::make_unique<GpuModule>(runtime_); }
  DeviceArrayPtr upload(const Array& array) override;
  Readback read(std::span<const DeviceArrayPtr> arrays, Read what) override;
  /// Copies each array into the caller's memory, with no host copy in between, and waits.
  void download_into(std::span<const DeviceArrayPtr> arrays,
                     std::span<std::byte* const> destinations);
  DeviceArrayPtr share(const DeviceArrayPtr& array) override;
  void confirm(const DeviceArrayPtr& array) override;
  void synchronize() override;
  void await(const Readback& readback) override;
  void trim() override;
  void warn(const std::string& message) override;

  bool has_timestamps() const { return runtime_->device().has_timestamps(); }
  /// Compiles the plans' shaders in parallel, and caches them for the loads that follow.
  void build_programs(std::span<const plan::Plan* const> plans);
  /// For the other classes of this folder, and for a front that implements a device.
  const runtime::RuntimePtr& runtime() const { return runtime_; }

 private:
  runtime::RuntimePtr runtime_;
};

}  // namespace weft::engine
