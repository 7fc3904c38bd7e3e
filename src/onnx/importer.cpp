#include "onnx/importer.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "onnx/ops/table.h"

namespace weft::onnx {
namespace {

void collect_unsupported(const proto::Model& model, const proto::Graph& graph,
                         std::set<std::string>& missing) {
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& value : *values) {
      if (!value.dtype && !value.type_name.empty()) missing.insert("type " + value.type_name);
    }
  }
  for (const proto::Node& node : graph.nodes) {
    if (!model.functions.contains(node.op) && !find_op(node.op)) missing.insert(node.op);
    for (const proto::Attribute& attribute : node.attributes) {
      if (attribute.graph) collect_unsupported(model, *attribute.graph, missing);
      const bool names_type = attribute.name == "to" || attribute.name == "output_dtype";
      if (!names_type || !find_op(node.op)) continue;
      for (const int64_t type : attribute.ints) {
        if (type != 0 && !proto::to_dtype(type)) missing.insert("type " + proto::type_name(type));
      }
    }
  }
}

/// What the nodes of the main graph, a subgraph or a function's body can see.
struct Scope {
  int64_t opset;
  const Scope* outer = nullptr;  // Of a subgraph.
  /// Of the call to the enclosing function, followed by that function's defaults.
  std::vector<Call::Binding> attributes;
  std::string prefix;  // Of the nodes' names.
  int depth = 0;
  std::unordered_map<std::string_view, Value> values;

  /// Null for an optional input that is left out.
  Value operator[](std::string_view name) const {
    for (const Scope* scope = this; scope; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return found->second;
      }
    }
    return nullptr;
  }

  std::vector<Call::Binding> bind(const std::vector<proto::Attribute>& own) const {
    std::vector<Call::Binding> bindings;
    for (const proto::Attribute& attribute : own) {
      if (attribute.reference.empty()) {
        bindings.push_back({attribute.name, &attribute});
        continue;
      }
      const auto given = std::ranges::find(attributes, attribute.reference, &Call::Binding::name);
      if (given != attributes.end()) bindings.push_back({attribute.name, given->attribute});
    }
    return bindings;
  }
};

/// An error that names its node already.
struct NodeError : Error {
  using Error::Error;
};

class Importer {
 public:
  Importer(const proto::Model& model, Weights& weights, Draws& draws,
           std::function<Array(int64_t)> pin)
      : model_(model), weights_(weights), draws_(draws), folder_(weights, std::move(pin)) {}

  Values import_graph(const proto::Graph& graph, Scope scope) {
    constexpr int kDeepestCall = 64;
    if (scope.depth > kDeepestCall)
      fail(ErrorKind::InvalidFile, "functions call each other without end");
    for (const proto::Tensor& tensor : graph.initializers) {
      scope.values[tensor.name] = weights_.constant(tensor.array.value());
    }
    for (const proto::Node& node : graph.nodes) {
      try {
        import_node(node, scope);
      } catch (const UndecidedSize&) {
        throw;
      } catch (const NodeError&) {
        throw;
      } catch (const Error& error) {
        throw NodeError(error.kind(), fmt::format("node '{}{}' ({}): {}", scope.prefix, node.name,
                                                  node.op, error.what()));
      }
    }
    Values outputs;
    for (const ValueInfo& output : graph.outputs) {
      outputs.push_back(scope[output.name]);
      if (!outputs.back()) fail(ErrorKind::InvalidFile, "output '{}' has no value", output.name);
    }
    return outputs;
  }

  ir::Sources take_sources() { return std::move(sources_); }

 private:
  void import_node(const proto::Node& node, Scope& scope) {
    Values inputs;
    for (const std::string_view name : node.inputs) inputs.push_back(scope[name]);
    const auto function = model_.functions.find(node.op);
    const Values results = function != model_.functions.end()
                               ? call_function(function->second, node, inputs, scope)
                               : call_op(node, std::move(inputs), scope);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size() || !results[i]) {
        fail(ErrorKind::Unsupported, "output {} is not supported", i);
      }
      const Value result = folder_.fold(results[i]);
      sources_.attribute(result, {scope.prefix + node.name});
      scope.values[node.outputs[i]] = result;
    }
  }

  Values call_op(const proto::Node& node, Values inputs, const Scope& scope) {
    if (scope.opset < 1)
      fail(ErrorKind::InvalidFile, "the file names no opset; it may be truncated");
    const auto inline_graph = [&](const proto::Graph& graph, const Values& arguments) {
      Scope inner{scope.opset, &scope, scope.attributes, scope.prefix, scope.depth + 1};
      for (size_t i = 0; i < arguments.size(); ++i)
        inner.values[graph.inputs[i].name] = arguments[i];
      return import_graph(graph, std::move(inner));
    };
    const Call::Context context{scope.opset, folder_, weights_, draws_, inline_graph};
    Call call(node, std::move(inputs), scope.bind(node.attributes), context);
    Values results = (*find_op(node.op))(call);
    call.ignore({"consumed_inputs"});  // A hint of the first opsets.
    call.check_all_attributes_read();
    return results;
  }

  Values call_function(const proto::Function& function, const proto::Node& node,
                       const Values& inputs, const Scope& caller) {
    const std::vector<ValueInfo>& parameters = function.body.inputs;
    if (inputs.size() > parameters.size()) {
      fail(ErrorKind::InvalidFile, "the function takes {} inputs, but got {}", parameters.size(),
           inputs.size());
    }
    Scope scope{function.opset != 0 ? function.opset : caller.opset, nullptr,
                caller.bind(node.attributes), caller.prefix + node.name + "/", caller.depth + 1};
    for (const proto::Attribute& absent : function.defaults) {
      scope.attributes.push_back({absent.name, &absent});
    }
    for (size_t i = 0; i < inputs.size(); ++i) scope.values[parameters[i].name] = inputs[i];
    return import_graph(function.body, std::move(scope));
  }

  const proto::Model& model_;
  Weights& weights_;
  Draws& draws_;
  Folder folder_;
  ir::Sources sources_;
};

}  // namespace

std::vector<std::string> find_unsupported(const proto::Model& model) {
  std::set<std::string> missing;
  const auto collect = [&](const proto::Graph& graph, int64_t opset) {
    if (opset > kNewestOpset) missing.insert(fmt::format("opset {}", opset));
    collect_unsupported(model, graph, missing);
  };
  collect(model.graph, model.opset);
  for (const auto& [name, function] : model.functions) collect(function.body, function.opset);
  for (const std::string& type : model.unsupported_types) missing.insert("type " + type);
  return {missing.begin(), missing.end()};
}

ir::Graph build_graph(const proto::Model& model, const Arguments& arguments,
                      ShapeClass& shape_class, Weights& weights, Draws& draws) {
  const std::vector<ValueInfo>& inputs = model.graph.inputs;
  Scope scope{model.opset};
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const std::optional<DType> dtype = inputs[i].dtype;
    if (!dtype) fail(ErrorKind::InvalidFile, "input '{}' has no element type", inputs[i].name);
    scope.values[inputs[i].name] = ir::input(i, *dtype, shape_class.shapes()[i]);
  }

  Importer importer(model, weights, draws, [&](int64_t input) {
    if (!arguments.contents) {
      fail(ErrorKind::InvalidArgument, "the value of input '{}' is needed", inputs[input].name);
    }
    const Array contents = arguments.contents(input);
    ensure(contents.shape() == arguments.shapes[input] && contents.dtype() == inputs[input].dtype,
           "an input's contents do not have its type");
    shape_class.pin_contents(input, contents);
    return contents;
  });
  Values outputs = importer.import_graph(model.graph, std::move(scope));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const ValueInfo& declared = model.graph.outputs[i];
    if (declared.dtype && declared.dtype != outputs[i]->dtype()) {
      fail(ErrorKind::InvalidFile, "output '{}' is declared as {}, but is computed as {}",
           declared.name, declared.type_name, name_of(outputs[i]->dtype()));
    }
  }
  return {std::move(outputs), importer.take_sources()};
}

}  // namespace weft::onnx
