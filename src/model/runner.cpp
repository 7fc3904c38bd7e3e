#include "model/runner.h"

#include "model/keyed_executable.h"
#include "model/cache.h"
#include "base/error.h"
#include "base/stop.h"
#include "onnx/caches.h"
#include "runtime/layout.h"

namespace weft::api {
namespace {

constexpr size_t kMostShapeClasses = 32;
constexpr size_t kMostLaterStages = 512;
// A long loop that reads nothing back must not queue work without bound.
constexpr int kMostStagesInFlight = 256;

// Thrown through the importer when it asks for an input's elements before there are any.
struct ContentsNeeded {
  size_t input;
};

onnx::Arguments without_contents(std::vector<Shape> shapes) {
  return {std::move(shapes), [](size_t input) -> Array { throw ContentsNeeded{input}; }};
}

}  // namespace

void ModelRunner::refuse(const TooLarge& error, std::span<const Shape> inputs) const {
  const size_t input = std::ranges::find(inputs, error.shape) - inputs.begin();
  const std::string_view name = error.node.empty() && input < inputs.size()
                                    ? info_.inputs[input].name
                                    : file_.find_tensor(error.shape, error.node);
  if (name.empty()) fail(error.kind(), "{}: {}", file_.name(), error.what());
  fail(error.kind(), "{}: tensor '{}': {}", file_.name(), name, error.what());
}

/// Tries with symbolic sizes, whose kernels serve many shapes, and if need be with static ones.
template <typename Attempt>
auto ModelRunner::with_suitable_sizes(std::span<const Shape> inputs, const Attempt& attempt) const {
  try {
    try {
      return attempt(onnx::Sizes::Symbolic);
    } catch (const runtime::StaticSizesNeeded&) {
      return attempt(onnx::Sizes::Static);
    }
  } catch (const TooLarge& error) {
    refuse(error, inputs);
  }
}

std::unique_lock<std::timed_mutex> ModelRunner::take_turn() {
  engine_.check_process();
  return lock_or_stop(mutex_);
}

ModelRunner::ModelRunner(onnx::Model file, Engine& engine, ModelOptions options)
    : file_(std::move(file)),
      info_(describe(file_)),
      engine_(engine),
      options_(std::move(options)),
      module_(engine.make_module()),
      first_stages_(kMostShapeClasses),
      later_stages_(kMostLaterStages) {
  file_.check_supported();
  if (!info_.opset_warning.empty()) engine.warn(file_.name() + ": " + info_.opset_warning);
  if (options_.precision != Precision::F32 && engine.info().kind == DeviceKind::Reference) {
    fail(ErrorKind::Unsupported, "the cpu device is the exact reference, and has no precision f16");
  }
  if (options_.prepare) prepare_if_static();
}

std::vector<Array> ModelRunner::run(std::span<const Array> inputs,
                                    const onnx::Arguments& arguments) {
  auto lock = take_turn();
  const auto whole = with_suitable_sizes(
      arguments.shapes, [&](onnx::Sizes kind) -> std::optional<std::vector<Array>> {
        const auto [stage, sizes] = select(nullptr, arguments, kind);
        if (stage->next) return std::nullopt;
        std::vector<Array> outputs = stage->executable->run(inputs, sizes);
        last_run_ = stage->executable->last_run();
        return outputs;
      });
  if (whole) return *whole;
  lock.unlock();

  std::vector<Stored> uploaded;
  try {
    for (const Array& input : inputs) uploaded.push_back(engine_.upload(input));
  } catch (const TooLarge& error) {
    refuse(error, arguments.shapes);
  }
  std::vector<Array> outputs;
  for (const Stored& output : run(uploaded, arguments)) outputs.push_back(engine_.download(output));
  return outputs;
}

std::vector<Stored> ModelRunner::run(std::span<const Stored> inputs,
                                     const onnx::Arguments& arguments) {
  StagedRun run = start(inputs, arguments);
  finish(run, *this, engine_);
  return run.outputs();
}

StagedRun ModelRunner::start(std::span<const Stored> inputs, const onnx::Arguments& arguments) {
  StagedRun run;
  {
    const auto lock = take_turn();
    run_stage(run, inputs, arguments);
  }
  advance(run);
  return run;
}

void ModelRunner::advance(StagedRun& run) {
  const auto lock = take_turn();
  for (int i = 0; i < kMostStagesInFlight && !run.is_finished() && !run.awaited(); ++i) {
    run_stage(run, run.tensors_, run.arguments());
  }
  if (run.is_finished()) last_run_ = run.statistics_;
}

ModelStatistics ModelRunner::statistics() {
  const std::lock_guard lock(mutex_);
  return {
      .dispatches = last_run_.dispatches,
      .programs = module_->program_count(),
      .peak_bytes = engine_.memory().peak_bytes(),
      .weight_bytes = last_run_.weight_bytes,
      .live_activation_bytes = last_run_.live_bytes,
      .tuned_decisions = last_run_.tuned_decisions,
  };
}

Explanation ModelRunner::explain(NamedShapes named, const ExplainOptions& options) {
  for (const ValueInfo& input : info_.inputs) {
    if (const auto shape = static_shape(input)) named.try_emplace(input.name, *shape);
  }
  onnx::Arguments arguments = without_contents(in_input_order(info_, named));
  arguments.overridden = overridden_by(info_, named);
  for (size_t i = 0; i < arguments.shapes.size(); ++i) {
    const ValueInfo& input = input_at(info_, arguments, i);
    check_input(input, input.dtype, arguments.shapes[i]);
  }
  const std::lock_guard lock(mutex_);
  try {
    return with_suitable_sizes(arguments.shapes, [&](onnx::Sizes kind) {
      const onnx::Imported imported = file_.import(arguments, kind);
      Explanation explanation =
          api::explain(imported.graph, engine_.target(),
                       imported.shape_class.match(arguments).value(), options, prepare_options());
      if (imported.next) explanation.ends_at = imported.next->place;
      return explanation;
    });
  } catch (const ContentsNeeded& needed) {
    fail(ErrorKind::Unsupported,
         "the model's kernels depend on the values of input '{}', not only on its shape",
         input_at(info_, arguments, needed.input).name);
  }
}

void ModelRunner::retune(std::span<const Array> inputs, const onnx::Arguments& arguments,
                         const std::function<void(std::span<const Workload>)>& tune) {
  const std::lock_guard lock(mutex_);
  with_suitable_sizes(arguments.shapes, [&](onnx::Sizes kind) {
    onnx::Imported imported = file_.import(arguments, kind);
    tune(imported.next ? stages_of_a_run(inputs, arguments)
                       : std::vector{workload_of(std::move(imported), arguments,
                                                 {inputs.begin(), inputs.end()})});
  });
  first_stages_.clear();
  later_stages_.clear();
}

void ModelRunner::use_file(const std::function<void(onnx::Model&)>& use) {
  const std::lock_guard lock(mutex_);
  use(file_);
}

void ModelRunner::replace_initializers(const NamedArrays& arrays) {
  const std::lock_guard lock(mutex_);
  first_stages_.clear();
  later_stages_.clear();
  module_ = engine_.make_module();
  file_.replace_initializers(arrays);
}

Workload ModelRunner::workload_of(onnx::Imported imported, const onnx::Arguments& arguments,
                                  std::vector<Array> inputs) {
  return {*module_,
          std::move(imported.graph),
          std::move(inputs),
          {file_.weights().begin(), file_.weights().end()},
          imported.shape_class.match(arguments).value(),
          prepare_options()};
}

std::vector<Workload> ModelRunner::stages_of_a_run(std::span<const Array> inputs,
                                                   onnx::Arguments arguments) {
  std::vector<Workload> stages;
  StagedRun run;
  for (const Array& input : inputs) run.tensors_.push_back(engine_.upload(input));
  while (true) {
    const std::vector<Stored> tensors = run.tensors_;
    const size_t met = run.counted_.size();
    const Prepared& stage = run_stage(run, tensors, arguments);
    if (run.counted_.size() > met) {
      std::vector<Array> arrays;
      for (const Stored& tensor : tensors) arrays.push_back(engine_.download(tensor));
      stages.push_back(
          workload_of(import(stage.from, arguments, stage.kind), arguments, std::move(arrays)));
    }
    if (run.is_finished()) return stages;
    wait_for(run, engine_);
    arguments = run.arguments();
  }
}

onnx::Imported ModelRunner::import(const Beginning& from, const onnx::Arguments& arguments,
                                   onnx::Sizes kind) {
  return from ? file_.import(*from, arguments, kind) : file_.import(arguments, kind);
}

const ModelRunner::Prepared& ModelRunner::run_stage(StagedRun& run, std::span<const Stored> inputs,
                                                    const onnx::Arguments& arguments) {
  return *with_suitable_sizes(
      run.next_ ? std::span<const Shape>() : arguments.shapes, [&](onnx::Sizes kind) {
        const auto [stage, sizes] = select(run.next_, arguments, kind);
        if (stage->next && std::ranges::any_of(inputs, &StoredValue::is_prefix)) {
          fail(ErrorKind::Unsupported,
               "a cache that has grown in place cannot pass the stage at {}", stage->next->place);
        }
        if (stage->next && ++run.stages_ >= file_.limits().stages) {
          fail(ErrorKind::Unsupported, "{}: {}: a run may take at most {} stages in all its loops",
               file_.name(), stage->next->place, file_.limits().stages);
        }
        std::vector<Stored> outputs;
        if (stage->executable) {
          outputs = stage->executable->run(inputs, sizes);
          run.count(*stage->executable);
        }
        run.follow(stage->next, inputs, std::move(outputs), sizes);
        return stage;
      });
}

std::pair<const ModelRunner::Prepared*, SymbolValues> ModelRunner::select(
    const Beginning& from, const onnx::Arguments& arguments, onnx::Sizes kind) {
  check_stop();
  std::optional<SymbolValues> sizes;
  const auto fits = [&](const Prepared& prepared) {
    if (prepared.kind != kind || prepared.carried != arguments.carried) return false;
    if (prepared.from != from && *prepared.from != *from) return false;
    sizes = prepared.shape_class.match(arguments);
    return sizes.has_value();
  };
  const Prepared& prepared = (from ? later_stages_ : first_stages_).get(fits, [&] {
    return prepare(from, arguments, kind);
  });
  ensure(sizes || fits(prepared), "a graph does not fit the inputs that it was imported for");
  return {&prepared, std::move(*sizes)};
}

ModelRunner::Prepared ModelRunner::prepare(const Beginning& from, const onnx::Arguments& arguments,
                                           onnx::Sizes kind) {
  if (options_.on_progress) options_.on_progress({.stage = "reading the graph"});
  onnx::Imported imported = import(from, arguments, kind);
  if (imported.next && engine_.target().has_compute) {
    ops::grow_in_place(imported.graph, imported.next->overwritable);
  }
  std::unique_ptr<Executable> executable;
  if (!imported.next || !imported.graph.outputs.empty()) {
    executable = arguments.carried.empty() || imported.next
                     ? module_->prepare(imported.graph, file_.weights(), prepare_options())
                     : prepare_growing(*module_, engine_.target(), imported.graph,
                                       arguments.carried, file_.weights(), prepare_options());
    if (imported.is_random) executable = with_random_keys(std::move(executable), keys_, engine_);
  }
  return {from,
          kind,
          std::move(imported.shape_class),
          std::move(executable),
          std::move(imported.next),
          arguments.carried};
}

PrepareOptions ModelRunner::prepare_options() const {
  return {.fuse = options_.fuse,
          .on_progress = options_.on_progress,
          .precision = options_.precision,
          .winners = engine_.winners()};
}

void ModelRunner::prepare_if_static() {
  std::vector<Shape> shapes;
  for (const ValueInfo& input : info_.inputs) {
    const std::optional<Shape> shape = static_shape(input);
    if (!shape) return;
    shapes.push_back(*shape);
  }
  try {
    select(nullptr, without_contents(shapes), onnx::Sizes::Symbolic);
  } catch (const TooLarge& error) {
    refuse(error, shapes);
  } catch (const ContentsNeeded&) {
    return;  // The graph depends on an input's values, which only a run has.
  }
}

}  // namespace weft::api
