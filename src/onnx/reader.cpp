// The field numbers are those of onnx.proto.
#include "onnx/reader.h"

#include <utility>

#include "base/error.h"
#include "onnx/budget.h"
#include "onnx/model_file.h"
#include "onnx/narrow_type.h"
#include "onnx/order.h"
#include "onnx/tensor_reader.h"
#include "onnx/widen.h"
#include "onnx/wire.h"

namespace weft::onnx {
namespace {

using wire::append, wire::bytes, wire::fixed32, wire::Message, wire::text, wire::varint;

bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

/// Sets `version` if this OperatorSetIdProto is that of the default domain.
void read_opset(Message message, int64_t& version) {
  std::string_view domain;
  int64_t number = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): domain = text(message); break;
      case varint(2): number = message.get_int64(); break;
      default: message.skip();
    }
  }
  if (is_default_domain(domain)) version = number;
}

AxisInfo read_axis(Message message) {
  AxisInfo axis;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): axis.size = message.get_int64(); break;
      case bytes(2): axis.name = text(message); break;
      default: message.skip();
    }
  }
  if (axis.size && *axis.size < 0) axis.size.reset();  // Some exporters write -1 for "unknown".
  return axis;
}

void read_tensor_type(Message message, Declaration& info) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1):
        if (const int64_t type = message.get_int64(); type != 0) declare_type(info, type);
        break;
      case bytes(2):
        info.axes.emplace();
        for (Message shape = message.get_message();
             shape.next(1, protozero::pbf_wire_type::length_delimited);) {
          info.axes->push_back(read_axis(shape.get_message()));
        }
        check_axis_count(info.axes->size());
        break;
      default: message.skip();
    }
  }
}

void read_type(Message message, Declaration& info) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): read_tensor_type(message.get_message(), info); continue;
      case bytes(4): info.type_name = "sequence"; break;
      case bytes(5): info.type_name = "map"; break;
      case bytes(8): info.type_name = "sparse tensor"; break;
      case bytes(9): info.type_name = "optional"; break;
      default: break;
    }
    message.skip();
  }
}

Declaration read_value_info(Message message) {
  Declaration info;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): info.name = text(message); break;
      case bytes(2): read_type(message.get_message(), info); break;
      default: message.skip();
    }
  }
  return info;
}

[[noreturn]] void refuse_truncated(std::string_view what) {
  fail(ErrorKind::InvalidFile,
       "the file is truncated, or is not an ONNX {}; download or export it again", what);
}

[[noreturn]] void refuse_name(std::string_view name) {
  fail(ErrorKind::InvalidFile,
       "each input and initializer needs a name of its own, but one is called '{}'; export the "
       "model again",
       name);
}

/// Of several initializers with one name, the last counts, as in ONNX Runtime.
void drop_repeated_initializers(proto::Graph& graph) {
  std::vector<proto::Tensor> kept;
  for (proto::Tensor& tensor : graph.initializers) {
    if (tensor.name.empty()) refuse_name("");
    const auto [entry, is_new] = graph.initializer_of.emplace(tensor.name, kept.size());
    (is_new ? kept.emplace_back() : kept[entry->second]) = std::move(tensor);
  }
  graph.initializers = std::move(kept);
}

/// Moves inputs with an initializer to `overridable_inputs`. One of a narrow type stays a constant.
void separate_inputs_from_initializers(proto::Graph& graph) {
  drop_repeated_initializers(graph);
  std::set<std::string> names;
  for (Declaration& input : std::exchange(graph.inputs, {})) {
    const bool is_new = names.insert(input.name).second;
    const auto stored = graph.initializer_of.find(input.name);
    if (stored == graph.initializer_of.end()) {
      if (input.name.empty() || !is_new) refuse_name(input.name);
      graph.inputs.push_back(std::move(input));
    } else if (is_new && input.dtype && !find_narrow_type(input.type_name)) {
      graph.overridable_inputs.push_back(std::move(input));
    }
  }
}

void check_closed(const proto::Graph& graph) {
  if (graph.captures.empty()) return;
  fail(ErrorKind::InvalidFile,
       "'{}' is used, but no input, initializer or node defines it; export the model again",
       graph.captures.front());
}

class Reader {
 public:
  explicit Reader(const ModelFile& file) : file_(file) {}

  proto::Model read(Message message) && {
    bool has_graph = false;
    bool has_opset = false;
    int64_t ir_version = 0;
    std::string_view producer_version;
    ModelMetadata& metadata = model_.metadata;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case varint(1): ir_version = message.get_int64(); break;
        case bytes(2): model_.producer = metadata.producer_name = text(message); break;
        case bytes(3): producer_version = text(message); break;
        case bytes(4): metadata.domain = text(message); break;
        case varint(5): metadata.version = message.get_int64(); break;
        case bytes(6): metadata.description = text(message); break;
        case bytes(14): {
          const auto [key, value] = wire::read_entry(message.get_message());
          metadata.properties[std::string(key)] = value;
          break;
        }
        case bytes(7):
          model_.graph = graph(message.get_message());
          has_graph = true;
          break;
        case bytes(8):
          read_opset(message.get_message(), model_.opset);
          has_opset = true;
          break;
        case bytes(25): function(message.get_message()); break;
        default: message.skip();
      }
    }
    // The opsets follow the graph, so this also catches a file truncated between two fields.
    if (!has_graph || !has_opset) refuse_truncated("model");
    if (!producer_version.empty()) model_.producer += fmt::format(" {}", producer_version);
    metadata.graph_name = model_.graph.name;
    metadata.graph_description = model_.graph.description;
    // Until IR version 4, every weight had to be listed as an input.
    if (ir_version < 4) model_.graph.overridable_inputs.clear();
    complete_model(model_);
    return std::move(model_);
  }

 private:
  proto::Tensor tensor(Message& parent) {
    proto::Tensor tensor = read_tensor(text(parent), file_);
    if (tensor.array) {
      model_.stored_bytes += std::ssize(DeferredBytes::place_of(*tensor.array));
    } else {
      model_.unsupported_types.insert(proto::type_name(tensor.type));
    }
    return tensor;
  }

  /// Reads only the name of a sparse tensor, which is the name of its `values`.
  proto::Tensor sparse_tensor(Message message) {
    model_.unsupported_types.insert("sparse tensor");
    if (!message.next(1, protozero::pbf_wire_type::length_delimited)) return {};
    return {.name = tensor(message).name};
  }

  proto::Attribute attribute(Message message) {
    proto::Attribute attribute;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): attribute.name = text(message); break;
        case fixed32(2):
        case fixed32(7):
        case bytes(7): append(message, attribute.floats); break;
        case varint(3):
        case varint(8):
        case bytes(8): append(message, attribute.ints); break;
        case bytes(4):
        case bytes(9): attribute.strings.push_back(text(message)); break;
        case bytes(5): attribute.tensor = tensor(message); break;
        case bytes(6):
          attribute.graph = std::make_shared<proto::Graph>(graph(message.get_message()));
          break;
        case varint(20):
          attribute.type = static_cast<proto::Attribute::Type>(message.get_int32());
          break;
        case bytes(21): attribute.reference = text(message); break;
        case bytes(22): sparse_tensor(message.get_message()); break;
        default: message.skip();
      }
    }
    // A writer may leave out a value that is zero or empty.
    using enum proto::Attribute::Type;
    if (attribute.type == Float) attribute.floats.resize(1);
    if (attribute.type == Int) attribute.ints.resize(1);
    if (attribute.type == String) attribute.strings.resize(1);
    return attribute;
  }

  proto::Node node(Message message, size_t position) {
    if (++node_count_ > kMaxNodes) refuse_more_nodes(kMaxNodes);
    proto::Node node;
    std::string_view op;
    std::string_view domain;
    std::string_view overload;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): node.inputs.push_back(text(message)); break;
        case bytes(2): node.outputs.push_back(text(message)); break;
        case bytes(3): node.name = text(message); break;
        case bytes(4): op = text(message); break;
        case bytes(5): node.attributes.push_back(attribute(message.get_message())); break;
        case bytes(7): domain = text(message); break;
        case bytes(8): overload = text(message); break;
        default: message.skip();
      }
    }
    if (op.empty()) fail(ErrorKind::InvalidFile, "node {} has no op type", position);
    node.op = qualified(domain, op, overload);
    if (node.name.empty()) node.name = fmt::format("{}_{}", op, position);
    return node;
  }

  proto::Graph graph(Message message) {
    check_nesting(depth_++);
    proto::Graph graph;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1):
          graph.nodes.push_back(node(message.get_message(), graph.nodes.size()));
          break;
        case bytes(2): graph.name = text(message); break;
        case bytes(10): graph.description = text(message); break;
        case bytes(5): graph.initializers.push_back(tensor(message)); break;
        case bytes(11): graph.inputs.push_back(read_value_info(message.get_message())); break;
        case bytes(12): graph.outputs.push_back(read_value_info(message.get_message())); break;
        case bytes(15): graph.initializers.push_back(sparse_tensor(message.get_message())); break;
        default: message.skip();
      }
    }
    --depth_;
    complete_graph(graph);
    return graph;
  }

  void function(Message message) {
    proto::Function function;
    proto::Graph& body = function.body;
    std::string_view name;
    std::string_view domain;
    std::string_view overload;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): name = text(message); break;
        case bytes(4): body.inputs.push_back({message.get_string()}); break;
        case bytes(5): body.outputs.push_back({message.get_string()}); break;
        case bytes(7): body.nodes.push_back(node(message.get_message(), body.nodes.size())); break;
        case bytes(9): read_opset(message.get_message(), function.opset); break;
        case bytes(10): domain = text(message); break;
        case bytes(11): function.defaults.push_back(attribute(message.get_message())); break;
        case bytes(13): overload = text(message); break;
        default: message.skip();
      }
    }
    complete_graph(body);
    check_closed(body);
    const std::string op = qualified(domain, name, overload);
    if (!model_.functions.emplace(op, std::move(function)).second) {
      fail(ErrorKind::InvalidFile, "function '{}' is defined twice; export the model again", op);
    }
  }

  const ModelFile& file_;
  proto::Model model_;
  int depth_ = 0;
  int64_t node_count_ = 0;
};

/// Calls `read` on the file's bytes, which should hold an ONNX `what`.
template <typename Read>
auto parse(const ModelFile& file, std::string_view what, Read read) {
  const std::span<const std::byte> bytes = file.contents.bytes;
  check_not_other_format(bytes);
  try {
    return read(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  } catch (const protozero::end_of_buffer_exception&) {
    refuse_truncated(what);
  } catch (const protozero::exception&) {
    fail(ErrorKind::InvalidFile,
         "the file is damaged, or is not an ONNX {}; download or export it again", what);
  }
}

}  // namespace

std::string qualified(std::string_view domain, std::string_view op, std::string_view overload) {
  std::string name = is_default_domain(domain) ? std::string(op) : fmt::format("{}.{}", domain, op);
  return overload.empty() ? name : fmt::format("{}:{}", name, overload);
}

void declare_type(Declaration& value, int64_t type) {
  const NarrowType* narrow = find_narrow_type(type);
  value.dtype = narrow ? narrow->held : proto::to_dtype(type);
  value.type_name = proto::type_name(type);
}

void complete_graph(proto::Graph& graph) {
  separate_inputs_from_initializers(graph);
  sort_topologically(graph);
}

void complete_model(proto::Model& model) {
  check_closed(model.graph);
  check_expansion(model);
  widen_narrow_types(model);
}

proto::Model read_model(const ModelFile& file) {
  return parse(file, "model", [&](std::string_view content) {
    return Reader(file).read({content.data(), content.size()});
  });
}

NamedArray read_lone_tensor(const ModelFile& file) {
  const proto::Tensor tensor =
      parse(file, "tensor", [&](std::string_view content) { return read_tensor(content, file); });
  if (tensor.type == 0) refuse_truncated("tensor");
  if (!tensor.array) {
    fail(ErrorKind::Unsupported, "type {} is not supported", proto::type_name(tensor.type));
  }
  const NarrowType* narrow = find_narrow_type(tensor.type);
  return {std::string(tensor.name),
          narrow ? narrow->unpack(tensor.array->bytes(), tensor.shape) : *tensor.array};
}

}  // namespace weft::onnx
