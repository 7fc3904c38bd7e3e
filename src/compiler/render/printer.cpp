#include "compiler/render/printer.h"

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace weft::render {
namespace {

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

std::string_view function_name(Operation operation) {
  switch (operation) {
    // Only SPIR-V has these two, so their names serve for listings alone.
    case Operation::AddDoubles: return "add_f64";
    case Operation::MultiplyDoubles: return "multiply_f64";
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
    case Operation::DotBytes: return "dot4I8Packed";
    default: internal_error("an operation has no form in the target's language");
  }
}

std::string scalar_literal(Syntax& syntax, Base base, uint32_t bits) {
  if (base == Base::Bool) return bits != 0 ? "true" : "false";
  if (base != Base::U32) return syntax.signed_literal(base, bits);
  return fmt::format(fmt::runtime(bits < 1U << 24 ? "{}u" : "{:#x}u"), bits);
}

}  // namespace

Printer::Printer(const kernel::Kernel& kernel, Syntax& syntax)
    : kernel_(kernel),
      syntax_(syntax),
      uses_(count_uses(kernel)),
      spellings_(kernel.expressions.size()) {
  std::array<int, 3> counts{};
  for (const Memory& memory : kernel.memories) {
    numbers_.push_back(counts.at(static_cast<size_t>(memory.space))++);
  }
}

std::string Printer::print_body() {
  for (const Statement& statement : kernel_.body) print_statement(statement, 1);
  return std::move(body_);
}

std::string Printer::name_of(int memory) const {
  constexpr std::array<std::string_view, 3> kPrefixes{"buffer", "tile", "r"};
  return fmt::format("{}{}", kPrefixes.at(static_cast<size_t>(kernel_.memories[memory].space)),
                     numbers_[memory]);
}

const std::string& Printer::text(ExprId id) {
  if (spellings_[id].text.empty()) spellings_[id] = spell(kernel_.expressions[id]);
  return spellings_[id].text;
}

std::string Printer::operand(ExprId id) {
  const std::string& bare = text(id);
  return spellings_[id].needs_parentheses ? "(" + bare + ")" : bare;
}

Spelling Printer::call(std::string_view function, const Expression& expression) {
  std::vector<std::string> arguments;
  for (const ExprId id : expression.operands) {
    if (id != kNoExpr) arguments.push_back(operand(id));
  }
  return {fmt::format("{}({})", function, join(arguments, ", "))};
}

Spelling Printer::spell(const Expression& expression) {
  if (Spelling own = syntax_.spell(expression, *this); !own.text.empty()) return own;
  const auto& in = expression.operands;
  const uint32_t payload = expression.payload;
  switch (expression.operation) {
    case Operation::Literal: {
      const std::string scalar = scalar_literal(syntax_, expression.type.base, payload);
      if (expression.type == Type{expression.type.base}) return {scalar, scalar.starts_with('-')};
      return {fmt::format("{}({})", syntax_.type_name(expression.type), scalar)};
    }
    case Operation::Uniform:
      return {fmt::format("sizes[{}].{}", payload / kLanes, kComponents[payload % kLanes])};
    case Operation::ThreadId: return {"thread"};
    case Operation::Opaque: return {text(in[0])};
    case Operation::Extract: return {fmt::format("{}.{}", operand(in[0]), kComponents[payload])};
    case Operation::Splat:
    case Operation::Compose:
    case Operation::Convert: return call(syntax_.type_name(expression.type), expression);
    case Operation::Neg: return {"-" + operand(in[0]), true};
    case Operation::Not:
      return {(expression.type.base == Base::Bool ? "!" : "~") + operand(in[0]), true};
    default: break;
  }
  if (const std::string_view symbol = infix_symbol(expression.operation); !symbol.empty()) {
    return {fmt::format("{} {} {}", operand(in[0]), symbol, operand(in[1])), true};
  }
  return call(function_name(expression.operation), expression);
}

std::string Printer::name_value(ExprId id) {
  spellings_[id] = {fmt::format("v{}", named_values_++)};
  return spellings_[id].text;
}

void Printer::line(int depth, std::string_view statement) {
  body_.append(size_t{2} * depth, ' ').append(statement).push_back('\n');
}

void Printer::declare(ExprId id, const std::string& value, int depth) {
  line(depth, fmt::format("{} {} = {};", syntax_.declarator(kernel_.expressions[id].type, false),
                          name_value(id), value));
}

void Printer::print_let(ExprId id, int depth) {
  constexpr size_t kLongestInline = 60;
  const Expression& expression = kernel_.expressions[id];
  const Spelling spelling = spell(expression);
  const bool is_free =
      expression.operation == Operation::Extract || expression.operation == Operation::Splat;
  const bool is_short = spelling.text.size() <= (uses_[id] == 1 ? kLongestInline : 20);
  // A shuffle must not move into a branch that only some threads take.
  const bool stays =
      expression.operation == Operation::Opaque || expression.operation == Operation::ShuffleXor;
  if ((uses_[id] == 1 || is_free) && is_short && !stays) {
    spellings_[id] = spelling;
  } else {
    declare(id, spelling.text, depth);
  }
}

void Printer::print_nested(const std::string& head, const Statement& statement, int depth) {
  line(depth, head + " {");
  for (const Statement& inner : statement.body) print_statement(inner, depth + 1);
  line(depth, "}");
}

void Printer::print_statement(const Statement& statement, int depth) {
  using Kind = Statement::Kind;
  const ExprId value = statement.value;
  const bool is_local =
      statement.memory >= 0 && kernel_.memories[statement.memory].space == Space::Local;
  switch (statement.kind) {
    case Kind::Let: return print_let(value, depth);
    case Kind::Load:
    case Kind::UniformLoad:
      return declare(value, is_local ? name_of(statement.memory) : syntax_.load(statement, *this),
                     depth);
    case Kind::If: return print_nested(fmt::format("if ({})", text(value)), statement, depth);
    case Kind::Loop:
      return print_nested(
          fmt::format("for ({0} {1} = 0u; {1} < {2}; {1}++)", syntax_.declarator({Base::U32}, true),
                      name_value(value), operand(statement.index)),
          statement, depth);
    case Kind::Break: return line(depth, "break;");
    case Kind::Return: return line(depth, "return;");
    default: break;
  }
  if (is_local) return line(depth, fmt::format("{} = {};", name_of(statement.memory), text(value)));
  for (const std::string& effect : syntax_.effect(statement, *this)) line(depth, effect);
}

bool has_decimal_form(uint32_t float_bits) {
  const auto value = std::bit_cast<float>(float_bits);
  return float_bits == 0 || (std::isnormal(value) && std::abs(value) <= 3e38F);
}

}  // namespace weft::render
