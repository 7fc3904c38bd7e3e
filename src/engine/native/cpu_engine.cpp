#include <set>

#include "engine/engines.h"
#include "graph/reference/evaluate.h"
#include "runtime/runtime.h"

namespace weft::api {
namespace {

struct CpuValue final : StoredValue {
  explicit CpuValue(Array held) : array(std::move(held)) {}

  DType dtype() const override { return array.dtype(); }
  const Shape& shape() const override { return array.shape(); }

  Array array;
};

const Array& array_of(const Stored& value) { return static_cast<const CpuValue&>(*value).array; }

// Arrays never change, so a donation needs no care.
class CpuExecutable final : public Executable {
 public:
  CpuExecutable(ir::Graph graph, std::span<const Array> weights)
      : graph_(std::move(graph)), weights_(weights.begin(), weights.end()) {}

  std::vector<Stored> run(std::span<const Stored> inputs, const SymbolValues& sizes) override {
    std::vector<Array> arrays;
    for (const Stored& input : inputs) arrays.push_back(array_of(input));
    std::vector<Stored> outputs;
    for (Array& output : run(arrays, sizes)) {
      outputs.push_back(std::make_shared<CpuValue>(std::move(output)));
    }
    return outputs;
  }

  std::vector<Array> run(std::span<const Array> inputs, const SymbolValues& sizes) override {
    return reference::evaluate(graph_.outputs, inputs, weights_, sizes, graph_.sources);
  }

  RunStatistics last_run() const override { return {}; }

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

  int64_t program_count() const override { return 0; }
};

class CpuEngine final : public Engine {
 public:
  explicit CpuEngine(DeviceOptions options) : options_(std::move(options)) {}

  const DeviceInfo& info() const override { return info_; }
  const Target& target() const override { return target_; }
  PerformanceMonitor& monitor() override { return monitor_; }
  MemoryTracker& memory() override { return memory_; }

  Stored upload(const Array& array) override { return std::make_shared<CpuValue>(array); }
  Array download(const Stored& value) override { return array_of(value); }
  Stored share(const Stored& value) override { return value; }
  std::unique_ptr<Module> make_module() override { return std::make_unique<CpuModule>(); }

  void synchronize() override {}
  void trim() override {}

  void warn(const std::string& message) override {
    const std::lock_guard lock(warnings_mutex_);
    if (warnings_.insert(message).second) runtime::warn(options_, message);
  }

 private:
  DeviceOptions options_;
  std::mutex warnings_mutex_;
  std::set<std::string> warnings_;
  DeviceInfo info_ = cpu_device_info();
  Target target_;
  PerformanceMonitor monitor_;
  MemoryTracker memory_;
};

}  // namespace

std::shared_ptr<Engine> make_cpu_engine(const DeviceOptions& options) {
  return std::make_shared<CpuEngine>(options);
}

DeviceInfo cpu_device_info() {
  return {.backend = "cpu", .name = "reference evaluator", .kind = DeviceKind::Reference};
}

}  // namespace weft::api
