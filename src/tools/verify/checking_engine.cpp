#include "tools/verify/checking_engine.h"

#include <algorithm>

#include "engine/engines.h"
#include "engine/native/stepper.h"
#include "base/error.h"
#include "graph/reference/evaluate.h"

namespace weft::api::verify {
namespace {

/// A plan, with what it was assembled from.
struct Blueprint {
  std::shared_ptr<const ir::Sources> sources;
  schedule::Schedule schedule;
  plan::Plan plan;
  ir::Value folded;  // Of a recipe: what it computes.
};

/// A folded constant whose recipe has been checked.
struct CheckedConstant {
  ir::Value identity;  // Keeps its address from being reused.
  runtime::Value on_device;
  Observed observed;
};

/// What the graphs of a checking module share.
struct Bench {
  runtime::RuntimePtr runtime;
  std::unique_ptr<Module> module;
  Ledger& ledger;
  double tolerance_scale;
  ir::NodeMap<CheckedConstant> constants;
};

/// The graph's plan, and then each recipe.
std::vector<Blueprint> compile_with_schedules(const ir::Graph& graph, const Target& target,
                                              const PrepareOptions& options) {
  std::vector<Blueprint> blueprints;
  compiler::Options compiling = compile_options(options);
  std::shared_ptr<const ir::Sources> unfolded;
  compiling.on_folding = [&](const ir::Graph& whole) {
    unfolded = std::make_shared<const ir::Sources>(whole.sources);
  };
  compiling.on_schedule = [&](const ir::Graph& lowered, const schedule::Schedule& schedule) {
    blueprints.push_back(
        {blueprints.empty() ? std::make_shared<const ir::Sources>(lowered.sources) : unfolded,
         schedule});
  };
  compiler::Compilation compilation = compiler::compile(graph, target, compiling);
  ensure(blueprints.size() == compilation.constants.size() + 1, "a plan came without a schedule");
  blueprints.front().plan = std::move(compilation.plan);
  for (size_t i = 1; i < blueprints.size(); ++i) {
    blueprints[i].plan = std::move(compilation.constants[i - 1].recipe);
    blueprints[i].folded = compilation.constants[i - 1].value;
  }
  return blueprints;
}

const CheckedValue& checked_value(const Stored& value) {
  return static_cast<const CheckedValue&>(*value);
}

Stored as_given(const Array& array) {
  return std::make_shared<CheckedValue>(Observed{array}, array);
}

class CheckingExecutable final : public Executable {
 public:
  CheckingExecutable(std::shared_ptr<Bench> bench, const ir::Graph& graph,
                     std::span<const Array> weights, const PrepareOptions& options)
      : bench_(std::move(bench)),
        graph_(graph),
        weights_(weights.begin(), weights.end()),
        options_(options),
        normal_(bench_->module->prepare(graph, weights, options)),
        blueprints_(compile_with_schedules(graph, bench_->runtime->target(), options)) {}

  std::vector<Stored> run(std::span<const Stored> inputs, const SymbolValues& sizes) override {
    check_constants();
    std::vector<Observed> observed;
    std::vector<Array> arrays;
    for (const Stored& input : inputs) {
      observed.push_back(checked_value(input).device);
      arrays.push_back(observed.back().elements);
    }
    const Stepped stepped = step_through(blueprints_.front(), observed, sizes);
    const std::vector<Array> results = normal_->run(arrays, sizes);
    const std::vector<Array> expected = run_reference(inputs, sizes);

    std::vector<Stored> outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      outputs.push_back(std::make_shared<CheckedValue>(
          Observed{results[i], stepped.taints[i]},
          expected.empty() ? std::nullopt : std::optional(expected[i])));
    }
    return outputs;
  }

  std::vector<Array> run(std::span<const Array> inputs, const SymbolValues& sizes) override {
    std::vector<Stored> stored;
    std::ranges::transform(inputs, std::back_inserter(stored), as_given);
    std::vector<Array> outputs;
    for (const Stored& output : run(stored, sizes)) {
      outputs.push_back(checked_value(output).device.elements);
    }
    return outputs;
  }

  RunStatistics last_run() const override { return normal_->last_run(); }

 private:
  struct Stepped {
    std::vector<runtime::Value> outputs;
    std::vector<Taint> taints;
  };

  /// Empty if the reference lacks an op or an input, or its own indices are out of range.
  std::vector<Array> run_reference(std::span<const Stored> inputs, const SymbolValues& sizes) {
    std::vector<Array> arrays;
    for (const Stored& input : inputs) {
      if (!checked_value(input).reference) return {};
      arrays.push_back(*checked_value(input).reference);
    }
    if (options_.on_progress) options_.on_progress({.stage = "running the reference"});
    try {
      return reference::evaluate(graph_.outputs, arrays, weights_, sizes);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
      return {};
    }
  }

  void check_constants() {
    for (size_t i = 1; i < blueprints_.size(); ++i) {
      const ir::Value& value = blueprints_[i].folded;
      if (bench_->constants.contains(value.get())) continue;
      if (options_.on_progress) {
        options_.on_progress(
            {"checking constants", static_cast<int64_t>(i), std::ssize(blueprints_)});
      }
      const Stepped stepped = step_through(blueprints_[i], {}, {});
      const runtime::Value& result = stepped.outputs.front();
      const Array elements = runtime::download(*bench_->runtime, {&result, 1}).front();
      bench_->constants.emplace(value.get(),
                                CheckedConstant{value, result, {elements, stepped.taints.front()}});
    }
  }

  const CheckedConstant& constant(int64_t index) const {
    return bench_->constants.at(blueprints_.at(index + 1).folded.get());
  }

  Observed argument(const ir::Node& leaf, std::span<const Observed> inputs) const {
    const int64_t index = leaf.attributes().index;
    if (leaf.op() == ir::Op::Folded) return constant(index).observed;
    return leaf.op() == ir::Op::Input ? inputs[index] : Observed{weights_[index]};
  }

  Stepped step_through(const Blueprint& blueprint, std::span<const Observed> inputs,
                       const SymbolValues& sizes) {
    const auto& [sources, schedule, plan, folded] = blueprint;
    const runtime::RuntimePtr& runtime = bench_->runtime;
    Stepper stepper(runtime, plan, sizes, [&](const plan::Slot& slot) {
      if (slot.kind == plan::Slot::Kind::Folded) return constant(slot.index).on_device;
      return runtime::upload(runtime, slot.kind == plan::Slot::Kind::Input
                                          ? inputs[slot.index].elements
                                          : weights_[slot.index]);
    });
    const Examiner examiner{bench_->ledger, bench_->tolerance_scale, runtime->target(),
                            *bench_->module, options_};

    ir::NodeMap<const schedule::Item*> last_reader;
    for (const schedule::Item& item : schedule.items) {
      for (const ir::Value& input : item.inputs) last_reader[input.get()] = &item;
    }
    ir::NodeMap<Observed> written;
    const auto observed = [&](const ir::Value& node) {
      if (ir::is_argument(node->op())) return argument(*node, inputs);
      const auto found = written.find(node.get());
      if (found != written.end()) return found->second;
      // No kernel writes what is empty.
      return Observed{Array(node->dtype(), evaluate(node->shape(), sizes), {})};
    };

    size_t next = 0;
    for (const schedule::Item& item : schedule.items) {
      if (product(item.frame) == 0) continue;  // It has no dispatch.
      const size_t index = next++;
      if (!folded && options_.on_progress) {
        options_.on_progress(
            {"checking kernels", static_cast<int64_t>(index), std::ssize(plan.dispatches)});
      }
      const bool has_run = stepper.run(index);
      const plan::Dispatch& dispatch = plan.dispatches[index];
      KernelRun run{plan.programs[dispatch.program].name, item, *sources, sizes};
      for (const ir::Value& input : item.inputs) run.inputs.push_back(observed(input));
      for (size_t i = 0; i < item.outputs.size(); ++i) {
        run.outputs.push_back(
            stepper.read(dispatch.writes[i].slot, *item.outputs[i].value, schedule.layouts));
      }
      const std::vector<Taint> taints =
          has_run ? check_kernel(examiner, run) : std::vector<Taint>(item.outputs.size());
      for (size_t i = 0; i < item.outputs.size(); ++i) {
        const ir::Value& value = item.outputs[i].value;
        written[value.get()] = {run.outputs[i].astype(value->dtype()), taints[i]};
      }
      for (const ir::Value& input : item.inputs) {
        if (last_reader[input.get()] == &item) written[input.get()].elements = {};
      }
    }

    Stepped stepped;
    for (size_t i = 0; i < plan.outputs.size(); ++i) {
      const ir::Value& holder = schedule.results[i].holder;
      stepped.outputs.push_back(stepper.output(i));
      stepped.taints.push_back(observed(holder).taint);
    }
    return stepped;
  }

  std::shared_ptr<Bench> bench_;
  ir::Graph graph_;
  std::vector<Array> weights_;
  PrepareOptions options_;
  std::unique_ptr<Executable> normal_;
  std::vector<Blueprint> blueprints_;
};

class CheckingModule final : public Module {
 public:
  explicit CheckingModule(Bench bench) : bench_(std::make_shared<Bench>(std::move(bench))) {}

  std::unique_ptr<Executable> prepare(const ir::Graph& graph, std::span<const Array> weights,
                                      const PrepareOptions& options) override {
    PrepareOptions lenient = options;
    lenient.fails_on_overflow = false;  // It is a finding, whose effect is to be measured.
    return std::make_unique<CheckingExecutable>(bench_, graph, weights, lenient);
  }

  int64_t program_count() const override { return bench_->module->program_count(); }

 private:
  std::shared_ptr<Bench> bench_;
};

class CheckingEngine final : public Engine {
 public:
  CheckingEngine(const Device& device, Ledger& ledger, double tolerance_scale)
      : device_(device), real_(Engine::of(device)), ledger_(ledger), scale_(tolerance_scale) {
    set_winners(real_.winners());
  }

  const DeviceInfo& info() const override { return real_.info(); }
  const Target& target() const override { return real_.target(); }
  PerformanceMonitor& monitor() override { return real_.monitor(); }
  MemoryTracker& memory() override { return real_.memory(); }
  const Device* stands_in_for() const override { return &device_; }

  void warn(const std::string& message) override { real_.warn(message); }

  Stored upload(const Array& array) override { return as_given(array); }
  Array download(const Stored& value) override { return checked_value(value).device.elements; }
  Stored share(const Stored& value) override { return value; }
  std::unique_ptr<Module> make_module() override {
    return std::make_unique<CheckingModule>(
        Bench{real_.runtime(), real_.make_module(), ledger_, scale_});
  }

  void synchronize() override { real_.synchronize(); }
  void trim() override { real_.trim(); }

 private:
  Device device_;
  Engine& real_;
  Ledger& ledger_;
  double scale_;
};

}  // namespace

std::shared_ptr<Engine> make_checking_engine(const Device& device, Ledger& ledger,
                                             double tolerance_scale) {
  return std::make_shared<CheckingEngine>(device, ledger, tolerance_scale);
}

}  // namespace weft::api::verify
