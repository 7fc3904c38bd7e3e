#include "render/wgsl.h"

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"

namespace weft::render {
namespace {

using kernel::Base;
using kernel::Expression;
using kernel::ExprId;
using kernel::kLanes;
using kernel::kNoExpr;
using kernel::Memory;
using kernel::Operation;
using kernel::Space;
using kernel::Statement;
using kernel::Type;
using Kind = Statement::Kind;

constexpr std::string_view kComponents = "xyzw";

std::string type_name(Type type) {
  constexpr std::array<std::string_view, 4> kNames{"bool", "i32", "u32", "f32"};
  const std::string_view base = kNames.at(static_cast<size_t>(type.base));
  return type.lanes == 1 ? std::string(base) : fmt::format("vec{}<{}>", type.lanes, base);
}

std::string_view infix_symbol(Operation operation) {
  switch (operation) {
    case Operation::Add: return "+";
    case Operation::Sub: return "-";
    case Operation::Mul: return "*";
    case Operation::Div: return "/";
    case Operation::Rem: return "%";
    case Operation::And: return "&";
    case Operation::Or: return "|";
    case Operation::Xor: return "^";
    case Operation::ShiftLeft: return "<<";
    case Operation::ShiftRight: return ">>";
    case Operation::Equal: return "==";
    case Operation::NotEqual: return "!=";
    case Operation::Less: return "<";
    case Operation::LessEqual: return "<=";
    default: return {};
  }
}

std::string function_name(const Expression& expression) {
  switch (expression.operation) {
    case Operation::Splat:
    case Operation::Compose:
    case Operation::Convert: return type_name(expression.type);
    case Operation::Bitcast: return fmt::format("bitcast<{}>", type_name(expression.type));
    case Operation::Abs: return "abs";
    case Operation::Exp: return "exp";
    case Operation::Log: return "log";
    case Operation::Sqrt: return "sqrt";
    case Operation::Floor: return "floor";
    case Operation::Ceil: return "ceil";
    case Operation::Round: return "round";
    case Operation::Min: return "min";
    case Operation::Max: return "max";
    case Operation::Fma: return "fma";
    default: internal_error("an operation has no WGSL form");
  }
}

class Printer {
 public:
  explicit Printer(const kernel::Kernel& kernel)
      : kernel_(kernel), uses_(count_uses(kernel)), spellings_(kernel.expressions.size()) {}

  std::string print() {
    const std::string variables = declare_memories();
    print_block(kernel_.body, 1);
    if (needs_float_bits_) {
      declarations_ += "\nfn float_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }\n";
    }
    return fmt::format(
        "{}\n@compute @workgroup_size({})\n"
        "fn main(@builtin(workgroup_id) group: vec3<u32>,\n"
        "        @builtin(local_invocation_index) thread: u32) {{\n{}{}}}\n",
        declarations_, kernel_.threads, variables, body_);
  }

 private:
  /// How to refer to a value: by name, or in full if it is used once.
  struct Spelling {
    std::string text;
    bool needs_parentheses = false;
  };

  /// Returns the declarations that belong inside the function.
  std::string declare_memories() {
    std::string variables;
    std::array<int, 3> counts{};
    for (const Memory& memory : kernel_.memories) {
      constexpr std::array<std::string_view, 3> kPrefixes{"buffer", "tile", "r"};
      const auto space = static_cast<size_t>(memory.space);
      const int number = counts.at(space)++;
      const std::string& name =
          names_.emplace_back(fmt::format("{}{}", kPrefixes.at(space), number));
      const std::string type = memory.atomic ? "atomic<u32>" : type_name(memory.type);
      if (memory.space == Space::Storage) {
        declarations_ += fmt::format("@group(0) @binding({}) var<storage, {}> {}: array<{}>;\n",
                                     number, memory.written ? "read_write" : "read", name, type);
      } else if (memory.space == Space::Shared) {
        declarations_ +=
            fmt::format("var<workgroup> {}: array<{}, {}>;\n", name, type, memory.count);
      } else {
        variables += fmt::format("  var {}: {};\n", name, type);
      }
    }
    if (!kernel_.uniforms.empty()) {
      declarations_ +=
          fmt::format("@group(0) @binding({}) var<uniform> sizes: array<vec4<u32>, {}>;\n",
                      counts[0], ceil_div(std::ssize(kernel_.uniforms), kLanes));
    }
    return variables;
  }

  std::string scalar_literal(Base base, uint32_t bits) {
    if (base == Base::Bool) return bits != 0 ? "true" : "false";
    if (base == Base::U32)
      return fmt::format(fmt::runtime(bits < 1U << 24 ? "{}u" : "{:#x}u"), bits);
    if (base == Base::I32) return fmt::format("i32({})", static_cast<int32_t>(bits));
    const auto value = std::bit_cast<float>(bits);
    // WGSL cannot write infinity or NaN, and may refuse or flush the ends of the range.
    if (bits != 0 && (!std::isnormal(value) || std::abs(value) > 3e38F)) {
      needs_float_bits_ = true;
      return fmt::format("float_bits({:#x}u)", bits);
    }
    return fmt::format("{}f", value);
  }

  Spelling spell(const Expression& expression) {
    const auto& in = expression.operands;
    const uint32_t payload = expression.payload;
    switch (expression.operation) {
      case Operation::Literal: {
        const std::string scalar = scalar_literal(expression.type.base, payload);
        if (expression.type.lanes == 1) return {scalar, scalar.starts_with('-')};
        return {fmt::format("{}({})", type_name(expression.type), scalar)};
      }
      case Operation::Uniform:
        return {fmt::format("sizes[{}].{}", payload / kLanes, kComponents[payload % kLanes])};
      case Operation::ThreadId: return {"thread"};
      case Operation::GroupId: return {fmt::format("group.{}", kComponents[payload])};
      case Operation::Opaque: return {text(in[0])};
      case Operation::Extract: return {fmt::format("{}.{}", operand(in[0]), kComponents[payload])};
      case Operation::UnpackHalf: return {fmt::format("unpack2x16float({}).x", text(in[0]))};
      case Operation::Neg: return {"-" + operand(in[0]), true};
      case Operation::Not:
        return {(expression.type.base == Base::Bool ? "!" : "~") + operand(in[0]), true};
      case Operation::Select:
        return {fmt::format("select({}, {}, {})", operand(in[2]), operand(in[1]), operand(in[0]))};
      default: break;
    }
    if (const std::string_view symbol = infix_symbol(expression.operation); !symbol.empty()) {
      return {fmt::format("{} {} {}", operand(in[0]), symbol, operand(in[1])), true};
    }
    std::vector<std::string> arguments;
    for (const ExprId id : in) {
      if (id != kNoExpr) arguments.push_back(operand(id));
    }
    return {fmt::format("{}({})", function_name(expression), join(arguments, ", "))};
  }

  const std::string& text(ExprId id) {
    if (spellings_[id].text.empty()) spellings_[id] = spell(kernel_.expressions[id]);
    return spellings_[id].text;
  }

  std::string operand(ExprId id) {
    const std::string& bare = text(id);
    return spellings_[id].needs_parentheses ? "(" + bare + ")" : bare;
  }

  std::string name_value(ExprId id) {
    spellings_[id] = {fmt::format("v{}", named_values_++)};
    return spellings_[id].text;
  }

  void line(int depth, const std::string& statement) {
    body_.append(size_t{2} * depth, ' ').append(statement).push_back('\n');
  }

  void print_let(ExprId id, int depth) {
    constexpr size_t kLongestInline = 60;
    const Expression& expression = kernel_.expressions[id];
    const Spelling spelling = spell(expression);
    const bool is_free =
        expression.operation == Operation::Extract || expression.operation == Operation::Splat;
    const bool is_short = spelling.text.size() <= (uses_[id] == 1 ? kLongestInline : 20);
    if ((uses_[id] == 1 || is_free) && is_short && expression.operation != Operation::Opaque) {
      spellings_[id] = spelling;
    } else {
      line(depth, fmt::format("let {} = {};", name_value(id), spelling.text));
    }
  }

  /// The places that an access touches: one, or one for each lane of a vector in a scalar array.
  std::vector<std::string> places(const Statement& access) {
    const Memory& memory = kernel_.memories[access.memory];
    const std::string& name = names_[access.memory];
    if (memory.space == Space::Local) return {name};
    const int lanes = kernel_.expressions[access.value].type.lanes;
    if (lanes == memory.type.lanes) return {fmt::format("{}[{}]", name, text(access.index))};
    const std::string index = operand(access.index);
    if (lanes == 1) return {fmt::format("{0}[{1} >> 2u][{1} & 3u]", name, index)};
    std::vector<std::string> each;
    each.reserve(kLanes);
    for (int i = 0; i < kLanes; ++i)
      each.push_back(fmt::format("{}[{} * 4u + {}u]", name, index, i));
    return each;
  }

  void print_load(const Statement& load, int depth) {
    const std::vector<std::string> from = places(load);
    std::string value = join(from, ", ", [&](const std::string& place) {
      if (load.kind == Kind::UniformLoad) return fmt::format("workgroupUniformLoad(&{})", place);
      return kernel_.memories[load.memory].atomic ? fmt::format("atomicLoad(&{})", place) : place;
    });
    if (from.size() > 1) {
      value = fmt::format("{}({})", type_name(kernel_.expressions[load.value].type), value);
    }
    line(depth, fmt::format("let {} = {};", name_value(load.value), value));
  }

  void print_store(const Statement& store, int depth) {
    const std::vector<std::string> to = places(store);
    for (size_t i = 0; i < to.size(); ++i) {
      const std::string value = to.size() == 1
                                    ? text(store.value)
                                    : fmt::format("{}.{}", operand(store.value), kComponents[i]);
      if (!kernel_.memories[store.memory].atomic) {
        line(depth, fmt::format("{} = {};", to[i], value));
        continue;
      }
      std::string_view function = store.kind == Kind::AtomicAnd ? "atomicAnd" : "atomicOr";
      if (store.kind == Kind::Store) function = "atomicStore";
      line(depth, fmt::format("{}(&{}, {});", function, to[i], value));
    }
  }

  void print_nested(const std::string& head, const Statement& statement, int depth) {
    line(depth, head + " {");
    print_block(statement.body, depth + 1);
    line(depth, "}");
  }

  void print_block(const std::vector<Statement>& block, int depth) {
    for (const Statement& statement : block) {
      switch (statement.kind) {
        case Kind::Let: print_let(statement.value, depth); break;
        case Kind::Load:
        case Kind::UniformLoad: print_load(statement, depth); break;
        case Kind::Store:
        case Kind::AtomicAnd:
        case Kind::AtomicOr: print_store(statement, depth); break;
        case Kind::If: print_nested("if " + text(statement.value), statement, depth); break;
        case Kind::Loop:
          print_nested(fmt::format("for (var {0} = 0u; {0} < {1}; {0}++)",
                                   name_value(statement.value), operand(statement.index)),
                       statement, depth);
          break;
        case Kind::Barrier: line(depth, "workgroupBarrier();"); break;
        case Kind::Return: line(depth, "return;"); break;
      }
    }
  }

  const kernel::Kernel& kernel_;
  std::vector<int> uses_;
  std::vector<Spelling> spellings_;
  std::vector<std::string> names_;  // Of the memories.
  int named_values_ = 0;
  bool needs_float_bits_ = false;
  std::string declarations_;
  std::string body_;
};

}  // namespace

std::string wgsl(const kernel::Kernel& kernel) { return Printer(kernel).print(); }

}  // namespace weft::render
