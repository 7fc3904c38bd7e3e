#include <weft/model.h>

#include <mutex>

#include "api/model_info.h"
#include "api/tensor_state.h"
#include "base/error.h"
#include "runtime/layout.h"
#include "runtime/recent_cache.h"

namespace weft {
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

class Model::State {
 public:
  State(onnx::Model file, Device device, ModelOptions options)
      : file_(std::move(file)),
        info_(api::describe(file_)),
        device_(std::move(device)),
        options_(std::move(options)),
        module_(engine().make_module()) {
    file_.check_supported();
    if (options_.prepare) prepare_if_static();
  }

  const ModelInfo& info() const { return info_; }
  const Device& device() const { return device_; }

  NamedArrays run(const NamedArrays& named) {
    const std::vector<Array> inputs = api::in_input_order(info_, named);
    const auto contents = [&](size_t input) { return inputs[input]; };
    return by_name(execute<Array>(inputs, {checked_shapes(inputs), contents}));
  }

  NamedTensors run(const NamedTensors& named) {
    const std::vector<Tensor> tensors = api::in_input_order(info_, named);
    const auto contents = [&](size_t input) {
      return engine().download(api::stored_value(tensors[input]));
    };
    const onnx::Arguments arguments{checked_shapes(tensors), contents};
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i].device() == device_) continue;
      fail(ErrorKind::InvalidArgument, "input '{}' is not on the model's device",
           info_.inputs[i].name);
    }
    realize(tensors);
    std::vector<api::Stored> inputs;
    for (const Tensor& tensor : tensors) inputs.push_back(api::stored_value(tensor));

    std::vector<Tensor> outputs;
    for (api::Stored& output : execute<api::Stored>(inputs, arguments)) {
      outputs.push_back(api::make_tensor(device_, std::move(output)));
    }
    return by_name(outputs);
  }

  ModelStatistics statistics() {
    const std::lock_guard lock(mutex_);
    return {
        .dispatches = last_run_.dispatches,
        .programs = module_->program_count(),
        .peak_bytes = device_.memory().peak_bytes(),
        .weight_bytes = last_run_.weight_bytes,
        .live_activation_bytes = last_run_.live_bytes,
    };
  }

  Explanation explain(NamedShapes named, const ExplainOptions& options) {
    for (const ValueInfo& input : info_.inputs) {
      if (const auto shape = api::static_shape(input)) named.try_emplace(input.name, *shape);
    }
    const onnx::Arguments arguments = without_contents(api::in_input_order(info_, named));
    for (size_t i = 0; i < info_.inputs.size(); ++i) {
      api::check_input(info_.inputs[i], info_.inputs[i].dtype, arguments.shapes[i]);
    }
    const std::lock_guard lock(mutex_);
    try {
      return with_suitable_sizes([&](onnx::Sizes kind) {
        const onnx::Imported imported = file_.import(arguments, kind);
        return api::explain(imported.graph, engine().target(),
                            imported.shape_class.match(arguments).value(), options);
      });
    } catch (const ContentsNeeded& needed) {
      fail(ErrorKind::Unsupported,
           "the model's kernels depend on the values of input '{}', not only on its shape",
           info_.inputs[needed.input].name);
    }
  }

 private:
  struct Prepared {
    onnx::Sizes kind;
    onnx::ShapeClass shape_class;
    std::unique_ptr<api::Executable> executable;
  };

  api::Engine& engine() const { return api::Engine::of(device_); }

  template <typename T>
  std::vector<Shape> checked_shapes(const std::vector<T>& inputs) const {
    std::vector<Shape> shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      shapes.push_back(inputs[i].shape());
      api::check_input(info_.inputs[i], inputs[i].dtype(), shapes.back());
    }
    return shapes;
  }

  template <typename T>
  std::map<std::string, T> by_name(const std::vector<T>& outputs) const {
    std::map<std::string, T> named;
    for (size_t i = 0; i < outputs.size(); ++i) named.emplace(info_.outputs[i].name, outputs[i]);
    return named;
  }

  template <typename T>
  std::vector<T> execute(std::span<const T> inputs, const onnx::Arguments& arguments) {
    const std::lock_guard lock(mutex_);
    return with_suitable_sizes([&](onnx::Sizes kind) {
      const auto [executable, sizes] = select(arguments, kind);
      std::vector<T> outputs = executable->run(inputs, sizes);
      last_run_ = executable->last_run();
      return outputs;
    });
  }

  std::pair<api::Executable*, SymbolValues> select(const onnx::Arguments& arguments,
                                                   onnx::Sizes kind) {
    std::optional<SymbolValues> sizes;
    const auto fits = [&](const Prepared& prepared) {
      if (prepared.kind != kind) return false;
      sizes = prepared.shape_class.match(arguments);
      return sizes.has_value();
    };
    const Prepared& prepared = prepared_.get(fits, [&] { return prepare(arguments, kind); });
    ensure(sizes || fits(prepared), "a graph does not fit the inputs that it was imported for");
    return {prepared.executable.get(), std::move(*sizes)};
  }

  Prepared prepare(const onnx::Arguments& arguments, onnx::Sizes kind) {
    if (options_.on_progress) options_.on_progress({.stage = "reading the graph"});
    onnx::Imported imported = file_.import(arguments, kind);
    return {
        kind, std::move(imported.shape_class),
        module_->prepare(imported.graph, file_.weights(), {options_.fuse, options_.on_progress})};
  }

  void prepare_if_static() {
    std::vector<Shape> shapes;
    for (const ValueInfo& input : info_.inputs) {
      const std::optional<Shape> shape = api::static_shape(input);
      if (!shape) return;
      shapes.push_back(*shape);
    }
    try {
      select(without_contents(std::move(shapes)), onnx::Sizes::Symbolic);
    } catch (const ContentsNeeded&) {
      return;  // The graph depends on an input's values, which only a run has.
    }
  }

  std::mutex mutex_;
  onnx::Model file_;
  const ModelInfo info_;
  const Device device_;
  const ModelOptions options_;
  std::unique_ptr<api::Module> module_;
  runtime::RecentCache<Prepared> prepared_{kMostShapeClasses};
  api::RunStatistics last_run_;
};

Model Model::load(const std::string& path, const Device& device, const ModelOptions& options) {
  return Model(std::make_shared<State>(onnx::Model::open(path), device, options));
}

Model Model::load(std::vector<std::byte> bytes, const Device& device, const ModelOptions& options) {
  return Model(std::make_shared<State>(onnx::Model::from_bytes(std::move(bytes)), device, options));
}

ModelInfo Model::inspect(const std::string& path) { return api::describe(onnx::Model::open(path)); }

const ModelInfo& Model::info() const { return state_->info(); }
const Device& Model::device() const { return state_->device(); }
NamedArrays Model::run(const NamedArrays& inputs) const { return state_->run(inputs); }

template <typename>
NamedTensors Model::run(const NamedTensors& inputs) const {
  return state_->run(inputs);
}
template NamedTensors Model::run<void>(const NamedTensors& inputs) const;

ModelStatistics Model::statistics() const { return state_->statistics(); }

Explanation Model::explain(const NamedShapes& shapes, const ExplainOptions& options) const {
  return state_->explain(shapes, options);
}

}  // namespace weft
