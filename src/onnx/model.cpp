#include "onnx/model.h"

#include <algorithm>

#include "base/error_context.h"
#include "base/os/file_image.h"
#include "base/text.h"
#include "onnx/caches.h"
#include "onnx/importer.h"
#include "onnx/model_file.h"
#include "onnx/ops/table.h"
#include "onnx/reader.h"
#include "onnx/trainable.h"

namespace weft::onnx {
namespace {

void collect_standard_ops(const proto::Graph& graph, std::set<std::string>& ops) {
  for (const proto::Node& node : graph.nodes) {
    if (find_op(node.op) && node.op.find('.') == std::string::npos) ops.insert(node.op);
    for (const proto::Attribute& attribute : node.attributes) {
      if (attribute.graph) collect_standard_ops(*attribute.graph, ops);
    }
  }
}

/// Names the ops that may have changed in an opset later than Weft knows.
std::string opset_warning(const proto::Model& model) {
  int64_t latest = 0;
  std::set<std::string> ops;
  const auto collect = [&](const proto::Graph& graph, int64_t version) {
    latest = std::max(latest, version);
    if (version > kNewestOpset) collect_standard_ops(graph, ops);
  };
  collect(model.graph, model.opset);
  for (const auto& [op, function] : model.functions) {
    collect(function.body, function.opset != 0 ? function.opset : model.opset);
  }
  if (ops.empty()) return {};
  return fmt::format(
      "opset {} is later than Weft knows, so it runs these ops as in opset {} and cannot check "
      "that they are unchanged: {}",
      latest, kNewestOpset, join(ops, ", "));
}

std::vector<ValueInfo> describe(const std::vector<Declaration>& declared) {
  std::vector<ValueInfo> values;
  for (const auto& [name, dtype, type_name, axes] : declared) {
    const std::string other_type = type_name.empty() ? "unknown" : type_name;
    values.push_back({name, dtype.value_or(DType::F32), axes, dtype ? "" : other_type});
  }
  return values;
}

ModelInfo describe(const proto::Model& model) {
  ModelInfo info{.inputs = describe(model.graph.inputs),
                 .outputs = describe(model.graph.outputs),
                 .producer = model.producer,
                 .opset = model.opset,
                 .weight_bytes = model.stored_bytes,
                 .unsupported = find_unsupported(model),
                 .overridable_inputs = describe(model.graph.overridable_inputs),
                 .opset_warning = opset_warning(model),
                 .metadata = model.metadata};
  for (const proto::Node& node : model.graph.nodes) ++info.op_counts[node.op];
  return info;
}

}  // namespace

std::unique_ptr<Model> Model::open(const std::string& path) {
  return std::make_unique<Model>(open_model_file(path), path);
}

std::unique_ptr<Model> Model::from_bytes(std::vector<std::byte> bytes, std::string name) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return std::make_unique<Model>(ModelFile{{*owner, owner}}, std::move(name));
}

Model::Model(ModelFile file, std::string name)
    : name_(std::move(name)),
      file_(std::move(file)),
      proto_(with_context(name_, [&] { return read_model(file_); })),
      info_(describe(proto_)) {}

Model::Model(proto::Model parsed, std::string name)
    : name_(std::move(name)), proto_(std::move(parsed)), info_(describe(proto_)) {}

std::vector<model::State> Model::state() const { return find_state(info_); }

model::OrNeeded<model::Stage> Model::build(const model::Request& request) {
  return import_stage(proto_, request, weights_);
}

void Model::check_supported() const {
  if (info_.unsupported.empty()) return;
  fail(ErrorKind::Unsupported, "{}: the model needs what is not supported: {}{}", name_,
       join(info_.unsupported, ", "), advice_on(info_.unsupported));
}

model::AxisSet Model::growing_axes(const model::Arguments& arguments) const {
  return find_growing_axes(info_, arguments);
}

std::string_view Model::find_tensor(const Shape& shape, std::string_view node) const {
  const proto::Graph& graph = proto_.graph;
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

Array Model::default_of(const std::string& input) const {
  return proto_.graph.initializers[proto_.graph.initializer_of.at(input)].array.value();
}

std::map<std::string, model::Variable> Model::variables() const {
  return find_variables(proto_.graph);
}

void Model::assign_variables(const NamedArrays& values) {
  for (proto::Tensor& tensor : proto_.graph.initializers) {
    const auto found = values.find(std::string(tensor.name));
    if (found != values.end()) tensor.array = found->second;
  }
  weights_ = {};
}

void Model::define_op(const std::string& name, std::shared_ptr<const ExternalOp> op) {
  proto_.external_ops[name] = std::move(op);
  std::erase(info_.unsupported, name);
}

NamedArray read_tensor_file(const std::string& path) {
  const auto file = std::make_shared<const FileImage>(path);
  ModelFile source{.contents = {file->bytes(), file}};
  source.read_external = tensors_beside(path);
  return with_context(path, [&] { return read_lone_tensor(source); });
}

}  // namespace weft::onnx
