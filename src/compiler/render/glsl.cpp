#include "compiler/render/glsl.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/render/printer.h"

namespace weft::render {
namespace {

constexpr std::string_view kTexelAt =
    "ivec2 texel_at(uint i, uint bits) { return ivec2(i & ((1u << bits) - 1u), i >> bits); }\n";
constexpr std::string_view kFloatBits =
    "float float_bits(uint bits) { return uintBitsToFloat(bits); }\n";
/// The built-in's result is mediump, and so would be whatever is computed from it alone.
constexpr std::string_view kUnpackHalves =
    "highp vec2 unpack_halves(uint word) { return unpackHalf2x16(word); }\n";

class Glsl final : public Syntax {
 public:
  explicit Glsl(const kernel::Kernel& kernel) : kernel_(kernel) {}

  std::string print() {
    Printer printer(kernel_, *this);
    const std::string body = printer.print_body();
    std::string globals;
    std::string variables;
    int bindings = 0;
    for (int i = 0; i < std::ssize(kernel_.memories); ++i) {
      const Memory& memory = kernel_.memories[i];
      if (memory.space == Space::Local) {
        variables += fmt::format("  {} {};\n", type_name(memory.type), printer.name_of(i));
        continue;
      }
      ensure(memory.space == Space::Storage, "a fragment shader has no shared memory");
      if (memory.written) {
        for (int plane = 0; plane < memory.planes; ++plane) {
          globals += fmt::format("layout(location = {0}) out uvec4 plane{0};\n", plane);
        }
        variables += fmt::format(
            "  uint thread = (uint(gl_FragCoord.y) << width_bits[{}]) + uint(gl_FragCoord.x);\n",
            bindings);
      } else {
        globals += fmt::format("uniform highp usampler2D{} {};\n", memory.planes > 1 ? "Array" : "",
                               printer.name_of(i));
      }
      ++bindings;
    }
    globals += fmt::format("uniform uint width_bits[{}];\n", bindings);
    if (!kernel_.uniforms.empty()) {
      globals += fmt::format("layout(std140) uniform Sizes {{ uvec4 sizes[{}]; }};\n",
                             ceil_div(std::ssize(kernel_.uniforms), kLanes));
    }
    return fmt::format(
        "#version 300 es\nprecision highp float;\nprecision highp int;\n\n"
        "{}\n{}\nvoid main() {{\n{}{}}}\n",
        globals, join(functions_, ""), variables, body);
  }

  std::string type_name(Type type) const override {
    constexpr std::array<std::string_view, 4> kScalars{"bool", "int", "uint", "float"};
    constexpr std::array<std::string_view, 4> kVectors{"bvec4", "ivec4", "uvec4", "vec4"};
    return std::string((type.lanes == 1 ? kScalars : kVectors).at(static_cast<size_t>(type.base)));
  }

  std::string signed_literal(Base base, uint32_t bits) override {
    if (base == Base::I32) {
      return bits == 1U << 31 ? "int(0x80000000u)" : fmt::format("{}", static_cast<int32_t>(bits));
    }
    if (has_decimal_form(bits)) {
      const std::string digits = fmt::format("{}", std::bit_cast<float>(bits));
      return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
    }
    define(kFloatBits);
    return fmt::format("float_bits({:#x}u)", bits);
  }

  Spelling spell(const Expression& expression, Printer& printer) override {
    const auto in = [&](int i) { return printer.operand(expression.operands.at(i)); };
    switch (expression.operation) {
      case Operation::UnpackHalf:
        define(kUnpackHalves);
        return {fmt::format("unpack_halves({}).{}", in(0), kComponents[expression.payload])};
      case Operation::Bitcast: return printer.call(bitcast_name(expression), expression);
      case Operation::Round: return printer.call("roundEven", expression);
      case Operation::Fma: return {fmt::format("{} * {} + {}", in(0), in(1), in(2)), true};
      case Operation::Select: return spell_select(expression, printer);
      default: break;
    }
    if (expression.type.base != Base::Bool) return {};
    return expression.type.lanes == 1 ? spell_scalar_logic(expression, printer)
                                      : spell_vector_logic(expression, printer);
  }

  std::string declarator(Type type, bool /*is_counter*/) const override { return type_name(type); }

  std::string load(const Statement& load, Printer& printer) override {
    define(kTexelAt);
    std::string at = fmt::format("texel_at({}, width_bits[{}])", printer.text(load.index),
                                 printer.number_of(load.memory));
    if (kernel_.memories[load.memory].planes > 1) {
      at = fmt::format("ivec3({}, {})", at, printer.text(load.plane));
    }
    return fmt::format("texelFetch({}, {}, 0)", printer.name_of(load.memory), at);
  }

  std::vector<std::string> effect(const Statement& store, Printer& printer) override {
    ensure(store.kind == Statement::Kind::Store, "a fragment shader can only store its texel");
    return {fmt::format("plane{} = {};", kernel_.expressions[store.plane].payload,
                        printer.text(store.value))};
  }

 private:
  void define(std::string_view function) {
    if (std::ranges::count(functions_, function) == 0) functions_.emplace_back(function);
  }

  std::string bitcast_name(const Expression& expression) const {
    const Base from = kernel_.expressions[expression.operands[0]].type.base;
    const Base to = expression.type.base;
    if (from == Base::F32) return to == Base::I32 ? "floatBitsToInt" : "floatBitsToUint";
    if (to == Base::F32) return from == Base::I32 ? "intBitsToFloat" : "uintBitsToFloat";
    return type_name(expression.type);
  }

  // A browser makes a branch of `?:`, `&&` and `||` unless their operands are plain names, and
  // SwiftShader's compile time can double with each branch in a loop.
  Spelling spell_select(const Expression& expression, Printer& printer) {
    define(fmt::format("{0} pick(bool c, {0} a, {0} b) {{ return c ? a : b; }}\n",
                       type_name({expression.type.base})));
    if (expression.type.lanes > 1) {
      // `mix` takes no integers, and some drivers blend with it, which lets a NaN through.
      define(
          fmt::format("{0} pick(bvec4 c, {0} a, {0} b) {{\n"
                      "  return {0}(pick(c.x, a.x, b.x), pick(c.y, a.y, b.y),\n"
                      "             pick(c.z, a.z, b.z), pick(c.w, a.w, b.w));\n}}\n",
                      type_name(expression.type)));
    }
    return printer.call("pick", expression);
  }

  Spelling spell_scalar_logic(const Expression& expression, Printer& printer) {
    switch (expression.operation) {
      case Operation::And:
        define("bool both(bool a, bool b) { return a && b; }\n");
        return printer.call("both", expression);
      case Operation::Or:
        define("bool either(bool a, bool b) { return a || b; }\n");
        return printer.call("either", expression);
      case Operation::Xor:
        return {fmt::format("{} != {}", printer.operand(expression.operands[0]),
                            printer.operand(expression.operands[1])),
                true};
      default: return {};
    }
  }

  static Spelling spell_vector_logic(const Expression& expression, Printer& printer) {
    const auto on_integers = [&](std::string_view symbol) {
      return Spelling{fmt::format("bvec4(uvec4({}) {} uvec4({}))",
                                  printer.text(expression.operands[0]), symbol,
                                  printer.text(expression.operands[1]))};
    };
    switch (expression.operation) {
      case Operation::And: return on_integers("&");
      case Operation::Or: return on_integers("|");
      case Operation::Not: return printer.call("not", expression);
      case Operation::Equal: return printer.call("equal", expression);
      case Operation::Xor:
      case Operation::NotEqual: return printer.call("notEqual", expression);
      case Operation::Less: return printer.call("lessThan", expression);
      case Operation::LessEqual: return printer.call("lessThanEqual", expression);
      default: return {};
    }
  }

  const kernel::Kernel& kernel_;
  std::vector<std::string> functions_;  // Those that the body has called so far.
};

}  // namespace

std::string glsl(const kernel::Kernel& kernel) { return Glsl(kernel).print(); }

}  // namespace weft::render
