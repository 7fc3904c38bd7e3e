#include "tools/verify/checking_engine.h"

#include <algorithm>

#include "base/error.h"
#include "engine/native/stepper.h"
#include "graph/reference/evaluate.h"

namespace weft::tools::checking {
namespace {

/// A plan, with what it was assembled from.
struct ScheduledPlan {
  std::shared_ptr<const ir::Sources> sources;
  schedule::Schedule schedule;
  plan::Plan plan;
  ir::Value folded;  // For a constant's plan: the value that it computes.
};

/// A folded constant whose plan has been checked.
struct CheckedConstant {
  ir::Value identity;  // Keeps its address from being reused.
  engine::DeviceArrayPtr on_device;
  Observed observed;
};

/// What the executables of one CheckingModule share.
struct ModuleState {
  CheckContext context;
  std::unique_ptr<engine::Module> module;
  ir::NodeMap<CheckedConstant> constants;
};

/// The graph's plan, and then each constant's.
std::vector<ScheduledPlan> compile_with_schedules(const ir::Graph& graph, const Target& target,
                                                  const engine::PrepareOptions& options) {
  std::vector<ScheduledPlan> plans;
  compiler::Options compiling = engine::compile_options(options);
  std::shared_ptr<const ir::Sources> unfolded;
  std::shared_ptr<const ir::Sources> latest;
  compiling.on_pass = [&](std::string_view /*pass*/, const ir::Graph& result) {
    // Constants are folded by the last pass, out of the graph before it.
    unfolded = std::exchange(latest, std::make_shared<const ir::Sources>(result.sources));
  };
  compiling.on_schedule = [&](const ir::Graph& lowered, const schedule::Schedule& schedule) {
    plans.push_back(
        {plans.empty() ? std::make_shared<const ir::Sources>(lowered.sources) : unfolded,
         schedule});
  };
  compiler::Compilation compilation = compiler::compile(graph, target, compiling);
  ensure(plans.size() == compilation.constants.size() + 1, "a plan came without a schedule");
  plans.front().plan = std::move(compilation.plan);
  for (size_t i = 1; i < plans.size(); ++i) {
    plans[i].plan = std::move(compilation.constants[i - 1].plan);
    plans[i].folded =
        std::static_pointer_cast<const ir::Node>(compilation.constants[i - 1].identity);
  }
  return plans;
}

const CheckedValue& checked_value(const engine::DeviceArrayPtr& value) {
  return static_cast<const CheckedValue&>(*value);
}

engine::DeviceArrayPtr as_given(const Array& array) {
  return std::make_shared<CheckedValue>(Observed{array}, array);
}

Readback elements_of(std::span<const engine::DeviceArrayPtr> values) {
  std::vector<Array> arrays;
  for (const auto& value : values) arrays.push_back(checked_value(value).device.elements);
  return Readback(std::move(arrays));
}

class CheckingExecutable final : public engine::Executable {
 public:
  CheckingExecutable(std::shared_ptr<ModuleState> state, const ir::Graph& graph,
                     std::span<const Array> weights, const engine::PrepareOptions& options)
      : state_(std::move(state)),
        graph_(graph),
        weights_(weights.begin(), weights.end()),
        options_(options),
        normal_(state_->module->prepare(graph, weights, options)),
        plans_(compile_with_schedules(graph, state_->context.engine.target(), options)) {}

  std::vector<engine::DeviceArrayPtr> run(std::span<const engine::DeviceArrayPtr> inputs,
                                          const SymbolValues& sizes) override {
    check_constants();
    std::vector<Observed> observed;
    std::vector<Array> arrays;
    for (const engine::DeviceArrayPtr& input : inputs) {
      observed.push_back(checked_value(input).device);
      arrays.push_back(observed.back().elements);
    }
    const Stepped stepped = step_through(plans_.front(), observed, sizes);
    const std::vector<Array> results = state_->context.engine.wait(normal_->run(arrays, sizes));
    const std::vector<Array> expected = run_reference(inputs, sizes);

    std::vector<engine::DeviceArrayPtr> outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      outputs.push_back(std::make_shared<CheckedValue>(
          Observed{results[i], stepped.taints[i]},
          expected.empty() ? std::nullopt : std::optional(expected[i])));
    }
    return outputs;
  }

  Readback run(std::span<const Array> inputs, const SymbolValues& sizes) override {
    std::vector<engine::DeviceArrayPtr> given;
    std::ranges::transform(inputs, std::back_inserter(given), as_given);
    return elements_of(run(given, sizes));
  }

  bool needs_static_sizes(const SymbolValues& sizes) const override {
    return normal_->needs_static_sizes(sizes);
  }
  engine::RunStatistics last_run() const override { return normal_->last_run(); }

 private:
  struct Stepped {
    std::vector<engine::DeviceArrayPtr> outputs;
    std::vector<Taint> taints;
  };

  /// Empty if the reference lacks an op or an input, or its own indices are out of range.
  std::vector<Array> run_reference(std::span<const engine::DeviceArrayPtr> inputs,
                                   const SymbolValues& sizes) {
    std::vector<Array> arrays;
    for (const engine::DeviceArrayPtr& input : inputs) {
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
    for (size_t i = 1; i < plans_.size(); ++i) {
      const ir::Value& value = plans_[i].folded;
      if (state_->constants.contains(value.get())) continue;
      if (options_.on_progress) {
        options_.on_progress({"checking constants", static_cast<int64_t>(i), std::ssize(plans_)});
      }
      const Stepped stepped = step_through(plans_[i], {}, {});
      const engine::DeviceArrayPtr& result = stepped.outputs.front();
      const Array elements = state_->context.engine.download(result);
      state_->constants.emplace(value.get(),
                                CheckedConstant{value, result, {elements, stepped.taints.front()}});
    }
  }

  const CheckedConstant& constant(int64_t index) const {
    return state_->constants.at(plans_.at(index + 1).folded.get());
  }

  Observed argument(const ir::Node& leaf, std::span<const Observed> inputs) const {
    const int64_t index = leaf.attributes().index;
    if (leaf.op() == ir::Op::Folded) return constant(index).observed;
    return leaf.op() == ir::Op::Input ? inputs[index] : Observed{weights_[index]};
  }

  Stepped step_through(const ScheduledPlan& scheduled, std::span<const Observed> inputs,
                       const SymbolValues& sizes) {
    const auto& [sources, schedule, plan, folded] = scheduled;
    engine::Stepper stepper(state_->context.engine, plan, sizes, [&](const plan::Slot& slot) {
      if (slot.kind == plan::Slot::Kind::Folded) return constant(slot.index).on_device;
      return state_->context.engine.upload(slot.kind == plan::Slot::Kind::Input
                                               ? inputs[slot.index].elements
                                               : weights_[slot.index]);
    });

    ir::NodeMap<const schedule::Item*> last_reader;
    for (const schedule::Item& item : schedule.items) {
      for (const ir::Value& input : item.inputs) last_reader[input.get()] = &item;
    }
    ir::NodeMap<Observed> written;
    const auto observed = [&](const ir::Value& node) {
      if (ir::is_argument(node->op())) return argument(*node, inputs);
      const auto found = written.find(node.get());
      if (found != written.end()) return found->second;
      // No kernel writes an empty value.
      return Observed{Array(node->dtype(), evaluate(node->shape(), sizes), {})};
    };

    size_t next = 0;
    for (const schedule::Item& item : schedule.items) {
      if (product(item.domain) == 0) continue;  // An empty item has no dispatch.
      const size_t index = next++;
      if (!folded && options_.on_progress) {
        options_.on_progress(
            {"checking kernels", static_cast<int64_t>(index), std::ssize(plan.dispatches)});
      }
      const bool has_run = stepper.run(index);
      const plan::Dispatch& dispatch = plan.dispatches[index];
      KernelRun run{
          plan.programs[dispatch.program].name, item, *sources, sizes, *state_->module, options_};
      for (const ir::Value& input : item.inputs) run.inputs.push_back(observed(input));
      for (size_t i = 0; i < item.outputs.size(); ++i) {
        run.outputs.push_back(
            stepper.read(dispatch.writes[i].slot, *item.outputs[i].value, schedule.layouts));
      }
      const std::vector<Taint> taints =
          has_run ? check_kernel(state_->context, run) : std::vector<Taint>(item.outputs.size());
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

  std::shared_ptr<ModuleState> state_;
  ir::Graph graph_;
  std::vector<Array> weights_;
  engine::PrepareOptions options_;
  std::unique_ptr<engine::Executable> normal_;
  std::vector<ScheduledPlan> plans_;
};

class CheckingModule final : public engine::Module {
 public:
  explicit CheckingModule(ModuleState state)
      : state_(std::make_shared<ModuleState>(std::move(state))) {}

  std::unique_ptr<engine::Executable> prepare(const ir::Graph& graph,
                                              std::span<const Array> weights,
                                              const engine::PrepareOptions& options) override {
    engine::PrepareOptions lenient = options;
    lenient.fails_on_overflow = false;  // An overflow is reported, and its effect measured.
    return std::make_unique<CheckingExecutable>(state_, graph, weights, lenient);
  }

  int64_t program_count() const override { return state_->module->program_count(); }

 private:
  std::shared_ptr<ModuleState> state_;
};

class CheckingEngine final : public engine::Engine {
 public:
  explicit CheckingEngine(const CheckContext& context) : context_(context) {
    set_winners(real_.winners());
  }

  const DeviceInfo& info() const override { return real_.info(); }
  const Target& target() const override { return real_.target(); }
  PerformanceMonitor& monitor() override { return real_.monitor(); }
  MemoryTracker& memory() override { return real_.memory(); }

  void warn(const std::string& message) override { real_.warn(message); }

  engine::DeviceArrayPtr upload(const Array& array) override { return as_given(array); }
  Readback read(std::span<const engine::DeviceArrayPtr> arrays, engine::Read) override {
    return elements_of(arrays);
  }
  std::unique_ptr<engine::Module> make_module() override {
    return std::make_unique<CheckingModule>(ModuleState{context_, real_.make_module()});
  }

  void synchronize() override { real_.synchronize(); }
  void trim() override { real_.trim(); }

 private:
  CheckContext context_;
  engine::GpuEngine& real_ = context_.engine;
};

}  // namespace

std::shared_ptr<engine::Engine> make_checking_engine(const CheckContext& context) {
  return std::make_shared<CheckingEngine>(context);
}

}  // namespace weft::tools::checking
