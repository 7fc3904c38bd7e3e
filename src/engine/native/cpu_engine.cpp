// The Engine of the `cpu` device. It compiles nothing, and runs graphs on the reference evaluator.
#include "base/warnings.h"
#include "engine/native/open.h"
#include "graph/reference/evaluate.h"

namespace weft::engine {
namespace {

struct CpuArray final : DeviceArray {
  explicit CpuArray(Array held) : array(std::move(held)) {}

  DType dtype() const override { return array.dtype(); }
  const Shape& shape() const override { return array.shape(); }

  Array array;
};

std::vector<Array> arrays_of(std::span<const DeviceArrayPtr> held) {
  std::vector<Array> arrays;
  for (const auto& each : held) arrays.push_back(static_cast<const CpuArray&>(*each).array);
  return arrays;
}

// Arrays never change, so a donation needs no care.
class CpuExecutable final : public Executable {
 public:
  CpuExecutable(ir::Graph graph, std::span<const Array> weights)
      : graph_(std::move(graph)), weights_(weights.begin(), weights.end()) {}

  std::vector<DeviceArrayPtr> run(std::span<const DeviceArrayPtr> inputs,
                                  const SymbolValues& sizes) override {
    const Readback results = run(arrays_of(inputs), sizes);
    std::vector<DeviceArrayPtr> outputs;
    for (const Array& each : results.arrays()) outputs.push_back(std::make_shared<CpuArray>(each));
    return outputs;
  }

  Readback run(std::span<const Array> inputs, const SymbolValues& sizes) override {
    return Readback(reference::evaluate(graph_.outputs, inputs, weights_, sizes, graph_.sources));
  }

 private:
  ir::Graph graph_;
  std::vector<Array> weights_;
};

class CpuModule final : public Module {
 public:
  std::unique_ptr<Executable> prepare(const ir::Graph& graph, std::span<const Array> weights,
                                      const PrepareOptions&) override {
    return std::make_unique<CpuExecutable>(graph, weights);
  }
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(const DeviceOptions& options) : warnings_(options.on_warning) {}

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }
  PerformanceMonitor& monitor() override { return monitor_; }
  MemoryTracker& memory() override { return memory_; }

  std::unique_ptr<Module> make_module() override { return std::make_unique<CpuModule>(); }
  DeviceArrayPtr upload(const Array& array) override { return std::make_shared<CpuArray>(array); }
  Readback read(std::span<const DeviceArrayPtr> arrays, Read) override {
    return Readback(arrays_of(arrays));
  }
  void warn(const std::string& message) override { warnings_.warn(message); }

 private:
  Warnings warnings_;
  DeviceInfo info_{.backend = "cpu", .name = "reference evaluator", .kind = DeviceKind::Reference};
  Target target_;
  PerformanceMonitor monitor_;
  MemoryTracker memory_;
};

}  // namespace

std::shared_ptr<Engine> make_cpu_engine(const DeviceOptions& options) {
  return std::make_shared<CpuEngine>(options);
}

}  // namespace weft::engine
