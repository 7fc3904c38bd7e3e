#include "compiler/random/as_code.h"

#include <fmt/core.h>

#include <cctype>
#include <cmath>
#include <set>

#include "base/text.h"

namespace weft::testing {
namespace {

std::string code_of(DType dtype) {
  constexpr std::array kNames{"Bool", "I8",  "U8",  "I16",  "U16", "I32", "U32",
                              "I64",  "U64", "F16", "BF16", "F32", "F64"};
  return std::string("DType::") + kNames.at(static_cast<size_t>(dtype));
}

std::string code_of(ir::Op op) {
  if (op == ir::Op::MatMul) return "Op::MatMul";
  if (op == ir::Op::ArgSort) return "Op::ArgSort";
  std::string code = "Op::";
  char previous = '_';
  for (const char letter : ir::info(op).name) {
    if (letter != '_') code += previous == '_' ? static_cast<char>(std::toupper(letter)) : letter;
    previous = letter;
  }
  return code;
}

std::string code_of(const Scalar& scalar) {
  const double value = scalar.as_double();
  std::string number =
      is_float(scalar.dtype()) ? fmt::format("{:#}", value) : std::to_string(scalar.as_int());
  if (std::isinf(value)) number = value < 0 ? "-INFINITY" : "INFINITY";
  if (std::isnan(value)) number = "NAN";
  return fmt::format("Scalar({}).to({})", number, code_of(scalar.dtype()));
}

std::string code_of(const Dims& dims) {
  return "{" + join(dims, ", ", [](const Dim& dim) { return dim.to_string(); }) + "}";
}

template <typename Integer>
std::string code_of(const std::vector<Integer>& integers) {
  return code_of(Dims(integers.begin(), integers.end()));
}

std::string code_of(const ir::Attributes& with) {
  std::vector<std::string> fields;
  if (!with.axes.empty()) fields.push_back(".axes = " + code_of(with.axes));
  if (!with.offsets.empty()) fields.push_back(".offsets = " + code_of(with.offsets));
  if (!with.steps.empty()) fields.push_back(".steps = " + code_of(with.steps));
  if (!with.dilations.empty()) fields.push_back(".dilations = " + code_of(with.dilations));
  if (with.scalar != Scalar()) fields.push_back(".scalar = " + code_of(with.scalar));
  if (with.index != 0) fields.push_back(fmt::format(".index = {}", with.index));
  if (with.combiner != ir::Op::Add) fields.push_back(".combiner = " + code_of(with.combiner));
  if (with.property)
    fields.push_back(".property = ir::Property::of(/* " + with.property.text() + " */)");
  return "{" + join(fields, ", ") + "}";
}

std::string leaf_code(const ir::Node& leaf, const Arguments& arguments) {
  constexpr std::array kSpreads{"Fine", "Coarse", "Extreme"};
  const Draw draw = arguments.draw_of(leaf);
  return fmt::format("a.{}({}, {}, {{Spread::{}, {}U}})", ir::info(leaf.op()).name,
                     code_of(leaf.shape()), code_of(leaf.dtype()),
                     kSpreads.at(static_cast<size_t>(draw.spread)), *draw.seed);
}

std::string symbol_code(const ir::Values& nodes, const SymbolValues& sizes) {
  std::set<std::string> lines;
  for (const ir::Value& node : nodes) {
    for (const Dims* dims : {&node->shape(), &node->attributes().offsets}) {
      for (const Dim& dim : *dims) {
        for (const Dim& symbol : dim.symbols()) {
          lines.insert(fmt::format("const Dim {0} = a.size(\"{0}\", {{{1}, {2}}}, {3});\n",
                                   symbol.to_string(), symbol.bounds().min, symbol.bounds().max,
                                   symbol.evaluate(sizes)));
        }
      }
    }
  }
  return join(lines, "");
}

}  // namespace

std::string as_code(const RandomGraph& example) {
  const ir::Values nodes = ir::topological_order(example.graph.outputs);
  ir::NodeMap<std::string> names;
  const auto list = [&](const ir::Values& values) {
    return "{" + join(values, ", ", [&](const ir::Value& x) { return names.at(x.get()); }) + "}";
  };
  std::string code = symbol_code(nodes, example.arguments.sizes());
  std::vector<std::string> donations;
  int input_count = 0;
  for (const ir::Value& node : nodes) {
    const std::string made =
        ir::is_argument(node->op())
            ? leaf_code(*node, example.arguments)
            : fmt::format("Node::make({}, {}, {}, {}, {})", code_of(node->op()),
                          code_of(node->dtype()), code_of(node->shape()), list(node->inputs()),
                          code_of(node->attributes()));
    const std::string name = fmt::format("v{}", names.size());
    names[node.get()] = name;
    code += fmt::format("const Value {} = {};\n", name, made);
    if (node->op() != ir::Op::Input) continue;
    for (const ir::Donation& donation : example.graph.donations) {
      if (donation.input != node->attributes().index) continue;
      donations.push_back(fmt::format("{{{}, {}}}", input_count, donation.output));
    }
    ++input_count;
  }
  return code + fmt::format("const ir::Graph graph{{.outputs = {}, .donations = {{{}}}}};\n",
                            list(example.graph.outputs), join(donations, ", "));
}

}  // namespace weft::testing
