#include "onnx/importer.h"

#include <algorithm>

#include "base/error.h"
#include "base/stop.h"
#include "onnx/caches.h"
#include "onnx/external_op.h"
#include "onnx/ops/table.h"
#include "onnx/scope.h"
#include "onnx/sequence.h"

namespace weft::onnx {
namespace {

void collect_unsupported(const proto::Model& model, const proto::Graph& graph,
                         std::set<std::string>& missing) {
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const Declaration& value : *values) {
      const bool is_internal = &graph != &model.graph &&
                               (value.type_name == "sequence" || value.type_name == "optional");
      if (!value.dtype && !value.type_name.empty() && !is_internal)
        missing.insert("type " + value.type_name);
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

void check_output_types(const proto::Graph& graph, const Values& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Declaration& declared = graph.outputs[i];
    if (!is_tensor(outputs[i]))
      fail(ErrorKind::Unsupported, "output '{}' is no tensor", declared.name);
    if (declared.dtype && declared.dtype != outputs[i]->dtype()) {
      fail(ErrorKind::InvalidFile, "output '{}' is declared as {}, but is computed as {}",
           declared.name, declared.type_name, name_of(outputs[i]->dtype()));
    }
  }
}

/// An error that names its node already.
struct NodeError : Error {
  explicit NodeError(const Error& error) : Error(error) {}
};

class Importer {
 public:
  Importer(const proto::Model& model, const model::Request& request, Weights& weights,
           int64_t input_count, std::function<Elements(int64_t)> specialise)
      : model_(model),
        request_(request),
        weights_(weights),
        random_streams_(input_count),
        budget_(model.limits),
        constant_folder_(weights, budget_, std::move(specialise)) {}

  /// Resumes `frames`, if there are any, and imports up to the model's end or the next graph break.
  model::OrNeeded<model::Stage> import(Scope scope, std::vector<Frame> frames) {
    frames_ = std::move(frames);
    model::Stage stage;
    std::vector<ir::Donation> carried = request_.arguments.carried;
    try {
      stage.graph.outputs = import_graph(std::move(scope));
      check_output_types(model_.graph, stage.graph.outputs);
    } catch (GraphBreak& graph_break) {
      if (graph_break.unknown_input) return model::ContentsNeeded{*graph_break.unknown_input};
      carried = hand_over(std::move(graph_break), constant_folder_, request_.shape_class, stage);
      stage.next.value().node = std::move(break_node_);
      stage.next.value().place = std::move(break_place_);
    }
    stage.graph.sources = std::move(sources_);
    stage.is_random = random_streams_.any();
    if (request_.has_compute && !carried.empty()) update_in_place(stage, carried);
    return stage;
  }

 private:
  Values import_graph(Scope scope) {
    const proto::Graph& graph = scope.graph;
    check_nesting(scope.depth);
    Frame frame;
    if (!frames_.empty()) {
      frame = std::move(frames_.back());
      frames_.pop_back();
      for (const auto& [name, value] : frame.values) scope.values[name] = value;
    }
    for (; frame.node < graph.nodes.size(); ++frame.node) {
      const proto::Node& node = graph.nodes[frame.node];
      if (!node.outputs.empty() && scope.values.contains(node.outputs[0])) continue;
      check_stop();
      const auto place = [&] {
        return fmt::format("node '{}{}' ({})", scope.prefix, node.name, node.op);
      };
      try {
        import_node(node, scope, frame.replay_log);
        frame.replay_log = {};
        scope.share_with_duplicates(frame.node);
      } catch (GraphBreak& graph_break) {
        if (graph_break.frames.empty()) {
          break_node_ = scope.prefix + node.name;
          break_place_ = place();
        }
        for (const ReplayLog::Entry& entry : frame.replay_log.entries) {
          for (const Value& value : entry.values)
            sources_.attribute(value, {scope.prefix + node.name});
        }
        frame.values = scope.live_values(frame.node);
        graph_break.frames.push_back(std::move(frame));
        throw;
      } catch (const UndecidedSize&) {
        throw;
      } catch (const NodeError&) {
        throw;
      } catch (const Error& error) {
        throw NodeError(with_subject(place(), error));
      }
    }
    Values outputs;
    for (const Declaration& output : graph.outputs) {
      outputs.push_back(scope.find(output.name, weights_));
      if (!outputs.back()) fail(ErrorKind::InvalidFile, "output '{}' has no value", output.name);
    }
    return outputs;
  }

  void import_node(const proto::Node& node, Scope& scope, ReplayLog& replay_log) {
    budget_.spend_nodes(1);
    Values inputs;
    for (const std::string_view name : node.inputs) inputs.push_back(scope.find(name, weights_));
    const auto function = model_.functions.find(node.op);
    const Values results =
        function != model_.functions.end() && !model_.external_ops.contains(node.op)
            ? call_function(function->second, node, inputs, scope)
            : call_op(node, std::move(inputs), scope, replay_log);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size() || !results[i]) {
        fail(ErrorKind::Unsupported, "output {} is not supported", i);
      }
      const Value result = constant_folder_.fold(results[i]);
      sources_.attribute(result, {scope.prefix + node.name});
      scope.values[node.outputs[i]] = result;
    }
  }

  Values call_op(const proto::Node& node, Values inputs, const Scope& scope,
                 ReplayLog& replay_log) {
    if (scope.opset < 1 && node.op.find('.') == std::string::npos)
      fail(ErrorKind::InvalidFile,
           "the file names no opset; it may be truncated, so download it again");
    for (const Value& input : inputs) {
      if (!input || is_tensor(input) || takes_sequences(node.op)) continue;
      fail(ErrorKind::InvalidFile, "an input is a sequence or an optional, but must be a tensor");
    }
    if (const auto own = model_.external_ops.find(node.op); own != model_.external_ops.end()) {
      return own->second->build(inputs, scope.bind(node.attributes), weights_);
    }
    const auto inline_graph = [&](const proto::Graph& graph, const Values& arguments) {
      Scope inner{graph, scope.opset, &scope, scope.attributes, scope.prefix, scope.depth + 1};
      for (size_t i = 0; i < arguments.size(); ++i)
        inner.values[graph.inputs[i].name] = arguments[i];
      return import_graph(std::move(inner));
    };
    const Call::Context context{scope.opset, budget_,         constant_folder_,
                                weights_,    random_streams_, request_.shape_class,
                                replay_log,  inline_graph,    request_.has_compute};
    Call call(node, std::move(inputs), scope.bind(node.attributes), context);
    Values results = (*find_op(node.op))(call);
    call.ignore({"consumed_inputs"});  // A hint of the first opsets.
    call.check_all_read();
    return results;
  }

  Values call_function(const proto::Function& function, const proto::Node& node,
                       const Values& inputs, const Scope& caller) {
    const std::vector<Declaration>& parameters = function.body.inputs;
    if (inputs.size() > parameters.size()) {
      fail(ErrorKind::InvalidFile, "the function takes {} inputs, but got {}", parameters.size(),
           inputs.size());
    }
    Scope scope{function.body,
                function.opset != 0 ? function.opset : caller.opset,
                nullptr,
                caller.bind(node.attributes),
                caller.prefix + node.name + "/",
                caller.depth + 1};
    for (const proto::Attribute& absent : function.defaults) {
      scope.attributes.push_back({absent.name, &absent});
    }
    for (size_t i = 0; i < inputs.size(); ++i) scope.values[parameters[i].name] = inputs[i];
    return import_graph(std::move(scope));
  }

  const proto::Model& model_;
  const model::Request& request_;
  Weights& weights_;
  model::RandomStreams random_streams_;
  Budget budget_;
  ConstantFolder constant_folder_;
  ir::Sources sources_;
  std::vector<Frame> frames_;  // The frames still to resume. The outermost is last.
  std::string break_node_;
  std::string break_place_;
};

}  // namespace

std::vector<std::string> find_unsupported(const proto::Model& model) {
  std::set<std::string> missing;
  collect_unsupported(model, model.graph, missing);
  for (const auto& [name, function] : model.functions) {
    collect_unsupported(model, function.body, missing);
    for (const proto::Attribute& absent : function.defaults) {
      if (absent.graph) collect_unsupported(model, *absent.graph, missing);
    }
  }
  for (const std::string& type : model.unsupported_types) missing.insert("type " + type);
  return {missing.begin(), missing.end()};
}

model::OrNeeded<model::Stage> import_stage(const proto::Model& model, const model::Request& request,
                                           Weights& weights) {
  const model::Arguments& arguments = request.arguments;
  model::ShapeClass& shape_class = request.shape_class;
  Scope scope{model.graph, model.opset};
  if (const auto* from = static_cast<const Continuation*>(request.from)) {
    const int64_t tensors = std::ranges::count(from->parameters, model::Parameter::Kind::Tensor,
                                               &model::Parameter::kind);
    return Importer(model, request, weights, tensors, {})
        .import(std::move(scope), resume(*from, arguments, shape_class, weights));
  }
  std::vector<Declaration> inputs = model.graph.inputs;
  for (const std::string& name : arguments.overridden) {
    inputs.push_back(*std::ranges::find(model.graph.overridable_inputs, name, &Declaration::name));
  }
  // A scope's names outlive this stage, so they must be the model's own strings.
  const auto initializer = [&](const std::string& name) -> const proto::Tensor& {
    return model.graph.initializers[model.graph.initializer_of.at(name)];
  };
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const std::optional<DType> dtype = inputs[i].dtype;
    if (!dtype) fail(ErrorKind::InvalidFile, "input '{}' has no element type", inputs[i].name);
    const std::string_view name = i < std::ssize(model.graph.inputs)
                                      ? std::string_view(model.graph.inputs[i].name)
                                      : initializer(inputs[i].name).name;
    scope.values[name] = ir::input(i, *dtype, shape_class.shapes()[i]);
  }
  const int64_t first_variable = std::ssize(inputs) + 1;
  for (int64_t index = first_variable; const std::string& name : arguments.variables) {
    const proto::Tensor& tensor = initializer(name);
    scope.values.emplace(tensor.name,
                         ir::input(index++, tensor.array->dtype(), to_dims(tensor.array->shape())));
  }

  Importer importer(model, request, weights, std::ssize(inputs), [&](int64_t input) {
    if (input >= first_variable) {
      fail(ErrorKind::Unsupported, "the graph's structure depends on the parameter '{}'",
           arguments.variables[input - first_variable]);
    }
    const Array* contents = arguments.contents_of(input);
    if (contents == nullptr) throw GraphBreak{.unknown_input = input};
    ensure(contents->shape() == arguments.shapes[input] && contents->dtype() == inputs[input].dtype,
           "an input's contents do not have its type");
    shape_class.specialise_on(input, *contents);
    Elements elements;
    for (int64_t i = 0; i < contents->size(); ++i) {
      Element& element = elements.emplace_back(element_of(*contents, i));
      if (const std::optional<Dim> number = shape_class.element(input, i)) {
        const DType dtype = element.dtype();
        element = is_float(dtype) ? Element::from_bits(*number, dtype) : Element(*number, dtype);
      }
    }
    return elements;
  });
  return importer.import(std::move(scope), {});
}

}  // namespace weft::onnx
