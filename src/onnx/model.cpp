#include "onnx/model.h"

#include <algorithm>

#include "base/error.h"
#include "base/os/file_image.h"
#include "base/text.h"
#include "onnx/importer.h"
#include "onnx/model_file.h"
#include "onnx/ops/table.h"
#include "onnx/reader.h"

namespace weft::onnx {
namespace {

/// Puts the file's name before any error.
template <typename Action>
auto naming_file(const std::string& name, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", name, error.what());
  }
}

void check_shapes(const std::vector<ValueInfo>& inputs, const std::vector<Shape>& shapes) {
  if (shapes.size() != inputs.size()) {
    fail(ErrorKind::InvalidArgument, "the model takes {} inputs, but got {}", inputs.size(),
         shapes.size());
  }
  const auto fits = [](const Axis& axis, int64_t size) { return axis.size.value_or(size) == size; };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& axes = inputs[i].axes;
    if (std::ranges::any_of(shapes[i], [](int64_t size) { return size < 0; }) ||
        (axes && !std::ranges::equal(*axes, shapes[i], fits))) {
      fail(ErrorKind::InvalidArgument, "input '{}' must be {}, but has shape {}", inputs[i].name,
           inputs[i].describe(), list_of(shapes[i]));
    }
  }
}

void collect_standard_ops(const proto::Graph& graph, std::set<std::string>& ops) {
  for (const proto::Node& node : graph.nodes) {
    if (find_op(node.op) && node.op.find('.') == std::string::npos) ops.insert(node.op);
    for (const proto::Attribute& attribute : node.attributes) {
      if (attribute.graph) collect_standard_ops(*attribute.graph, ops);
    }
  }
}

/// Kernels are chosen by the bounds of their extents, which must therefore be a bucket's.
bool has_counter_in_a_shape(const Imported& imported) {
  const auto is_counted = [&](const Dim& extent) {
    return imported.shape_class.depends_on_counter(extent);
  };
  return std::ranges::any_of(ir::topological_order(imported.graph.outputs), [&](const auto& node) {
    return std::ranges::any_of(node->shape(), is_counted);
  });
}

}  // namespace

struct Model::State {
  State(Source bytes, std::string label)
      : name(std::move(label)),
        source(std::move(bytes)),
        model(naming_file(name, [&] { return read_model(source); })),
        unsupported(find_unsupported(model)) {}

  Imported import(const Arguments& arguments, Sizes sizes) {
    const std::vector<ValueInfo> inputs = given_inputs(model.graph, arguments);
    check_shapes(inputs, arguments.shapes);
    return import_within(nullptr, arguments,
                         sizes == Sizes::Static
                             ? ShapeClass::exactly(arguments.shapes)
                             : ShapeClass::around(inputs, arguments.shapes, arguments.carried));
  }

  Imported import(const Continuation& from, const Arguments& arguments, Sizes sizes) {
    std::vector<std::vector<Extent>> extents;
    for (const Parameter& parameter : from.parameters) extents.push_back(parameter.extents);
    const auto attempt = [&](bool wide_counters) {
      return import_within(
          &from, arguments,
          ShapeClass::of_stage(extents, arguments.shapes, sizes == Sizes::Static, wide_counters));
    };
    Imported imported = attempt(true);
    return has_counter_in_a_shape(imported) ? attempt(false) : std::move(imported);
  }

  Imported import_within(const Continuation* from, const Arguments& arguments,
                         ShapeClass shape_class) {
    while (true) {
      try {
        Stage stage = build_stage(model, from, arguments, shape_class, weights);
        return {std::move(stage.graph), std::move(shape_class), stage.is_random,
                std::move(stage.next)};
      } catch (const UndecidedSize& doubt) {
        shape_class.refine(doubt);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::Internal) throw;
        if (std::ranges::all_of(shape_class.shapes(), is_static)) throw;
        // Meet the error again, so that it shows the sizes that the user gave and not symbols.
        shape_class = ShapeClass::exactly(arguments.shapes);
      }
    }
  }

  std::string name;
  Source source;
  proto::Model model;
  std::vector<std::string> unsupported;
  Weights weights;
};

Model::Model(std::unique_ptr<State> state) : state_(std::move(state)) {}
Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

Model Model::open(const std::string& path) {
  return Model(std::make_unique<State>(open_model_file(path), path));
}

Model Model::from_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                        std::string name, FileOpener open_external) {
  return Model(std::make_unique<State>(Source{{bytes, std::move(owner)}, std::move(open_external)},
                                       std::move(name)));
}

Model Model::from_bytes(std::vector<std::byte> bytes, std::string name) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return from_bytes(*owner, owner, std::move(name));
}

const std::string& Model::name() const { return state_->name; }
const std::string& Model::producer() const { return state_->model.producer; }
Limits& Model::limits() { return state_->model.limits; }
int64_t Model::opset() const { return state_->model.opset; }
int64_t Model::stored_bytes() const { return state_->model.stored_bytes; }
const std::vector<ValueInfo>& Model::inputs() const { return state_->model.graph.inputs; }
const std::vector<ValueInfo>& Model::outputs() const { return state_->model.graph.outputs; }
const std::vector<std::string>& Model::unsupported() const { return state_->unsupported; }
std::span<const Array> Model::weights() const { return state_->weights.arrays(); }

const std::vector<ValueInfo>& Model::overridable_inputs() const {
  return state_->model.graph.overridable_inputs;
}

Array Model::default_of(const std::string& overridable_input) const {
  const proto::Graph& graph = state_->model.graph;
  return graph.initializers[graph.initializer_of.at(overridable_input)].array.value();
}

std::map<std::string, Variable> Model::variables() const {
  return find_variables(state_->model.graph);
}

void Model::replace_initializers(const std::map<std::string, Array>& arrays) {
  for (proto::Tensor& tensor : state_->model.graph.initializers) {
    const auto found = arrays.find(std::string(tensor.name));
    if (found != arrays.end()) tensor.array = found->second;
  }
  state_->weights = {};
}

Array Model::weight(int64_t index) const {
  ensure(index >= 0 && index < std::ssize(weights()), "no weight has this index");
  return weights()[index];
}

std::string Model::opset_warning() const {
  int64_t latest = 0;
  std::set<std::string> ops;
  const auto collect = [&](const proto::Graph& graph, int64_t version) {
    latest = std::max(latest, version);
    if (version > kNewestOpset) collect_standard_ops(graph, ops);
  };
  collect(state_->model.graph, opset());
  for (const auto& [op, function] : state_->model.functions) {
    collect(function.body, function.opset != 0 ? function.opset : opset());
  }
  if (ops.empty()) return {};
  return fmt::format(
      "opset {} is later than Weft knows, so it runs these ops as in opset {} and cannot check "
      "that they are unchanged: {}",
      latest, kNewestOpset, join(ops, ", "));
}

std::map<std::string, int64_t> Model::op_counts() const {
  std::map<std::string, int64_t> counts;
  for (const proto::Node& node : state_->model.graph.nodes) ++counts[node.op];
  return counts;
}

std::string_view Model::find_tensor(const Shape& shape, std::string_view node) const {
  const proto::Graph& graph = state_->model.graph;
  for (const proto::Node& each : graph.nodes) {
    if (each.name == node && !each.outputs.empty()) return each.outputs.front();
    for (const proto::Attribute& attribute : each.attributes) {
      const bool is_it = node.empty() && attribute.tensor.array && attribute.tensor.shape == shape;
      if (is_it && !each.outputs.empty()) return each.outputs.front();
    }
  }
  for (const proto::Tensor& tensor : graph.initializers) {
    if (tensor.array && tensor.array->shape() == shape) return tensor.name;
  }
  return {};
}

void Model::define_op(const std::string& name, std::shared_ptr<const ExternalOp> op) {
  state_->model.external_ops[name] = std::move(op);
  std::erase(state_->unsupported, name);
}

void Model::check_supported() const {
  if (unsupported().empty()) return;
  naming_file(name(), [&] {
    fail(ErrorKind::Unsupported, "the model needs what is not supported: {}{}",
         join(unsupported(), ", "), advice_on(unsupported()));
  });
}

Imported Model::import(const Arguments& arguments, Sizes sizes) {
  check_supported();
  return naming_file(name(), [&] { return state_->import(arguments, sizes); });
}

Imported Model::import(const Continuation& from, const Arguments& arguments, Sizes sizes) {
  return naming_file(name(), [&] { return state_->import(from, arguments, sizes); });
}

std::vector<std::string> external_locations(std::span<const std::byte> bytes,
                                            const std::string& name) {
  std::vector<std::string> locations;
  const auto note = [&](std::string_view location) {
    locations.emplace_back(location);
    return std::nullopt;
  };
  naming_file(name, [&] { read_model({{bytes}, note}); });
  return locations;
}

NamedArray read_tensor_file(const std::string& path) {
  const auto file = std::make_shared<const FileImage>(path);
  const FileBytes contents{file->bytes(), file};
  const Source source{contents, files_beside(path)};
  return naming_file(path, [&] { return read_lone_tensor(source); });
}

}  // namespace weft::onnx
