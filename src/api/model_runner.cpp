#include "api/model_runner.h"

#include "api/keyed_executable.h"
#include "api/stream/growing.h"
#include "base/error.h"
#include "runtime/layout.h"

namespace weft::api {
namespace {

constexpr size_t kMostShapeClasses = 32;

// Thrown through the importer when it asks for an input's elements before there are any.
struct ContentsNeeded {
  size_t input;
};

onnx::Arguments without_contents(std::vector<Shape> shapes) {
  return {std::move(shapes), [](size_t input) -> Array { throw ContentsNeeded{input}; }};
}

/// Tries with symbolic sizes, whose kernels serve many shapes, and if need be with static ones.
template <typename Attempt>
auto with_suitable_sizes(const Attempt& attempt) {
  try {
    return attempt(onnx::Sizes::Symbolic);
  } catch (const runtime::StaticSizesNeeded&) {
    return attempt(onnx::Sizes::Static);
  }
}

}  // namespace

ModelRunner::ModelRunner(onnx::Model file, Engine& engine, ModelOptions options)
    : file_(std::move(file)),
      info_(describe(file_)),
      engine_(engine),
      options_(std::move(options)),
      module_(engine.make_module()),
      prepared_(kMostShapeClasses) {
  file_.check_supported();
  if (options_.precision != Precision::F32 && engine.info().kind == DeviceKind::Reference) {
    fail(ErrorKind::Unsupported, "the cpu device is the exact reference, and has no precision f16");
  }
  if (options_.prepare) prepare_if_static();
}

std::vector<Array> ModelRunner::run(std::span<const Array> inputs,
                                    const onnx::Arguments& arguments) {
  return execute(inputs, arguments);
}

std::vector<Stored> ModelRunner::run(std::span<const Stored> inputs,
                                     const onnx::Arguments& arguments) {
  return execute(inputs, arguments);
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
  const onnx::Arguments arguments = without_contents(in_input_order(info_, named));
  for (size_t i = 0; i < info_.inputs.size(); ++i) {
    check_input(info_.inputs[i], info_.inputs[i].dtype, arguments.shapes[i]);
  }
  const std::lock_guard lock(mutex_);
  try {
    return with_suitable_sizes([&](onnx::Sizes kind) {
      const onnx::Imported imported = file_.import(arguments, kind);
      return api::explain(imported.graph, engine_, imported.shape_class.match(arguments).value(),
                          options, options_.precision);
    });
  } catch (const ContentsNeeded& needed) {
    fail(ErrorKind::Unsupported,
         "the model's kernels depend on the values of input '{}', not only on its shape",
         info_.inputs[needed.input].name);
  }
}

void ModelRunner::retune(const onnx::Arguments& arguments,
                         const std::function<void(const Workload&)>& tune) {
  const std::lock_guard lock(mutex_);
  with_suitable_sizes([&](onnx::Sizes kind) {
    const onnx::Imported imported = file_.import(arguments, kind);
    tune({*module_, imported.graph, file_.weights(), imported.shape_class.match(arguments).value(),
          prepare_options()});
  });
  prepared_ = runtime::RecentCache<Prepared>(kMostShapeClasses);
}

template <typename T>
std::vector<T> ModelRunner::execute(std::span<const T> inputs, const onnx::Arguments& arguments) {
  const std::lock_guard lock(mutex_);
  return with_suitable_sizes([&](onnx::Sizes kind) {
    const auto [executable, sizes] = select(arguments, kind);
    std::vector<T> outputs = executable->run(inputs, sizes);
    last_run_ = executable->last_run();
    return outputs;
  });
}

std::pair<Executable*, SymbolValues> ModelRunner::select(const onnx::Arguments& arguments,
                                                         onnx::Sizes kind) {
  std::optional<SymbolValues> sizes;
  const auto fits = [&](const Prepared& prepared) {
    if (prepared.kind != kind || prepared.carried != arguments.carried) return false;
    sizes = prepared.shape_class.match(arguments);
    return sizes.has_value();
  };
  const Prepared& prepared = prepared_.get(fits, [&] { return prepare(arguments, kind); });
  ensure(sizes || fits(prepared), "a graph does not fit the inputs that it was imported for");
  return {prepared.executable.get(), std::move(*sizes)};
}

ModelRunner::Prepared ModelRunner::prepare(const onnx::Arguments& arguments, onnx::Sizes kind) {
  if (options_.on_progress) options_.on_progress({.stage = "reading the graph"});
  onnx::Imported imported = file_.import(arguments, kind);
  auto executable = arguments.carried.empty()
                        ? module_->prepare(imported.graph, file_.weights(), prepare_options())
                        : prepare_growing(*module_, engine_.target(), imported.graph,
                                          arguments.carried, file_.weights(), prepare_options());
  if (imported.is_random) executable = with_random_keys(std::move(executable), keys_, engine_);
  return {kind, std::move(imported.shape_class), std::move(executable), arguments.carried};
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
    select(without_contents(std::move(shapes)), onnx::Sizes::Symbolic);
  } catch (const ContentsNeeded&) {
    return;  // The graph depends on an input's values, which only a run has.
  }
}

}  // namespace weft::api
