#include "compiler/render/wgsl.h"

#include <bit>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/render/printer.h"

namespace weft::render {
namespace {

/// Offsets of matrices are uniform within a subgroup, which is finer than WGSL's analysis.
constexpr std::string_view kMatrixDirectives =
    "enable f16;\nenable chromium_experimental_subgroup_matrix;\n"
    "diagnostic(off, chromium.subgroup_matrix_uniformity);\n";

bool is_matrix(Type type) { return type.form != Form::Plain; }

class Wgsl final : public Syntax {
 public:
  explicit Wgsl(const kernel::Kernel& kernel) : kernel_(kernel) {}

  std::string print() {
    Printer printer(kernel_, *this);
    const std::string body = printer.print_body();
    std::string globals;
    std::string variables;
    int bindings = 0;
    for (int i = 0; i < std::ssize(kernel_.memories); ++i) {
      const Memory& memory = kernel_.memories[i];
      const std::string name = printer.name_of(i);
      const std::string type = memory.atomic ? "atomic<u32>" : type_name(memory.type);
      if (memory.space == Space::Storage) {
        globals += fmt::format("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n",
                               bindings++, memory.written ? "read_write" : "read", name, type);
      } else if (memory.space == Space::Shared) {
        globals += fmt::format("var<workgroup> {}: array<{}, {}>;\n", name, type, memory.count);
      } else {
        variables += fmt::format("  var {}: {};\n", name, type);
      }
    }
    if (!kernel_.uniforms.empty()) {
      globals += fmt::format("@group(0) @binding({}) var<uniform> sizes: array<vec4<u32>, {}>;\n",
                             bindings, ceil_div(std::ssize(kernel_.uniforms), kLanes));
    }
    if (needs_float_bits_) {
      globals += "\nfn float_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }\n";
    }
    std::string_view inputs = "@builtin(local_invocation_index) thread: u32";
    if (kernel_.uses_subgroups) {
      globals.insert(0, "enable subgroups;\n\n");
      if (kernel_.matrix) globals.insert(0, kMatrixDirectives);
      inputs =
          "@builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32,\n"
          "        @builtin(subgroup_invocation_id) member: u32";
      // WGSL does not promise full subgroups: a driver may run fewer lanes than `subgroup_size`.
      variables.insert(0, fmt::format("  let thread = subgroup * ({}u / subgroups) + member;\n",
                                      kernel_.threads));
    }
    return fmt::format(
        "{}\n@compute @workgroup_size({})\n"
        "fn main(@builtin(workgroup_id) group: vec3<u32>,\n        {}) {{\n{}{}}}\n",
        globals, kernel_.threads, inputs, variables, body);
  }

  std::string type_name(Type type) const override {
    constexpr std::array<std::string_view, 6> kNames{"bool", "i32", "u32", "f32", "f16", "i8"};
    constexpr std::array<std::string_view, 3> kForms{"left", "right", "result"};
    const std::string_view base = kNames.at(static_cast<size_t>(type.base));
    if (is_matrix(type)) {
      const auto [rows, columns, depth] = kernel_.matrix.value();
      return fmt::format(
          "subgroup_matrix_{}<{}, {}, {}>", kForms.at(static_cast<size_t>(type.form) - 1), base,
          type.form == Form::Left ? depth : columns, type.form == Form::Right ? depth : rows);
    }
    return type.lanes == 1 ? std::string(base) : fmt::format("vec{}<{}>", type.lanes, base);
  }

  std::string signed_literal(Base base, uint32_t bits) override {
    if (base == Base::I32) return fmt::format("i32({})", static_cast<int32_t>(bits));
    if (has_decimal_form(bits)) return fmt::format("{}f", std::bit_cast<float>(bits));
    needs_float_bits_ = true;
    return fmt::format("float_bits({:#x}u)", bits);
  }

  Spelling spell(const Expression& expression, Printer& printer) override {
    const auto& in = expression.operands;
    switch (expression.operation) {
      case Operation::GroupId: return {fmt::format("group.{}", kComponents[expression.payload])};
      case Operation::UnpackHalf:
        return {fmt::format("unpack2x16float({}).{}", printer.text(in[0]),
                            kComponents[expression.payload])};
      case Operation::PackHalves:
        return {fmt::format("pack2x16float({})", printer.call("vec2", expression).text)};
      case Operation::Fma:
        if (!is_matrix(expression.type)) return {};
        return printer.call("subgroupMatrixMultiplyAccumulate", expression);
      case Operation::ShuffleXor:
        return {
            fmt::format("subgroupShuffleXor({}, {}u)", printer.text(in[0]), expression.payload)};
      case Operation::Bitcast:
        return printer.call(fmt::format("bitcast<{}>", type_name(expression.type)), expression);
      case Operation::Select:
        return {fmt::format("select({}, {}, {})", printer.operand(in[2]), printer.operand(in[1]),
                            printer.operand(in[0]))};
      default: return {};
    }
  }

  std::string declarator(Type /*type*/, bool is_counter) const override {
    return is_counter ? "var" : "let";
  }

  std::string load(const Statement& load, Printer& printer) override {
    if (const Type type = kernel_.expressions[load.value].type; is_matrix(type)) {
      return fmt::format("subgroupMatrixLoad<{}, {}>(&{}, {}, {}u)", type_name(type),
                         order_of(load), printer.name_of(load.memory), printer.text(load.index),
                         load.layout.stride);
    }
    const std::vector<std::string> from = places(load, printer);
    std::string values = join(from, ", ", [&](const std::string& place) {
      if (load.kind == Statement::Kind::UniformLoad) {
        return fmt::format("workgroupUniformLoad(&{})", place);
      }
      return kernel_.memories[load.memory].atomic ? fmt::format("atomicLoad(&{})", place) : place;
    });
    if (from.size() == 1) return values;
    return fmt::format("{}({})", type_name(kernel_.expressions[load.value].type), values);
  }

  std::vector<std::string> effect(const Statement& statement, Printer& printer) override {
    using Kind = Statement::Kind;
    // WGSL has no barrier for a subgroup alone.
    if (statement.kind == Kind::Barrier || statement.kind == Kind::SubgroupBarrier) {
      return {"workgroupBarrier();"};
    }
    if (is_matrix(kernel_.expressions[statement.value].type)) {
      return {fmt::format("subgroupMatrixStore<{}>(&{}, {}, {}, {}u);", order_of(statement),
                          printer.name_of(statement.memory), printer.text(statement.index),
                          printer.text(statement.value), statement.layout.stride)};
    }
    constexpr std::array kAtomics{"atomicStore", "atomicAnd", "atomicOr", "atomicMin"};
    const std::string_view atomic =
        kAtomics.at(static_cast<size_t>(statement.kind) - static_cast<size_t>(Kind::Store));
    std::vector<std::string> lines = places(statement, printer);
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string value =
          lines.size() == 1
              ? printer.text(statement.value)
              : fmt::format("{}.{}", printer.operand(statement.value), kComponents[i]);
      lines[i] = kernel_.memories[statement.memory].atomic
                     ? fmt::format("{}(&{}, {});", atomic, lines[i], value)
                     : fmt::format("{} = {};", lines[i], value);
    }
    return lines;
  }

 private:
  static std::string_view order_of(const Statement& access) {
    return access.layout.column_major ? "col_major" : "row_major";
  }

  /// The places that an access touches: one, or one for each lane in an array of another width.
  std::vector<std::string> places(const Statement& access, Printer& printer) const {
    const std::string name = printer.name_of(access.memory);
    const int lanes = kernel_.expressions[access.value].type.lanes;
    const int declared = kernel_.memories[access.memory].type.lanes;
    if (lanes == declared) return {fmt::format("{}[{}]", name, printer.text(access.index))};
    const std::string index = printer.operand(access.index);
    std::vector<std::string> each;
    for (int i = 0; i < lanes; ++i) {
      const std::string word =
          lanes == 1 ? index : fmt::format("({} * {}u + {}u)", index, lanes, i);
      each.push_back(declared == 1 ? fmt::format("{}[{}]", name, word)
                                   : fmt::format("{0}[{1} >> 2u][{1} & 3u]", name, word));
    }
    return each;
  }

  const kernel::Kernel& kernel_;
  bool needs_float_bits_ = false;
};

}  // namespace

std::string wgsl(const kernel::Kernel& kernel) { return Wgsl(kernel).print(); }

}  // namespace weft::render
