// The printer that WGSL and GLSL share: values get names or are inlined where they are used, and
// statements nest in braces. A Syntax supplies what differs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/render/common.h"

namespace weft::render {

constexpr std::string_view kComponents = "xyzw";

/// How to refer to a value: by name, or in full if it is used once.
struct Spelling {
  std::string text;
  bool needs_parentheses = false;
};

class Printer;

/// What one language spells in its own way.
class Syntax {
 public:
  virtual ~Syntax() = default;

  virtual std::string type_name(Type type) const = 0;
  /// An I32 or F32 scalar. The languages agree on Bool and U32.
  virtual std::string signed_literal(Base base, uint32_t bits) = 0;
  /// Returns no text for an expression that is spelled as in C.
  virtual Spelling spell(const Expression& expression, Printer& printer) = 0;
  /// What stands before the name of a new value, or of a loop's counter.
  virtual std::string declarator(Type type, bool is_counter) const = 0;
  /// The value that a statement loads from a memory that is not Local.
  virtual std::string load(const Statement& statement, Printer& printer) = 0;
  /// The lines of a barrier, or of a statement that writes such a memory.
  virtual std::vector<std::string> effect(const Statement& statement, Printer& printer) = 0;
};

class Printer {
 public:
  Printer(const kernel::Kernel& kernel, Syntax& syntax);

  /// The statements of `main`, without the declarations of its variables.
  std::string print_body();

  /// Memories are numbered within their space.
  int number_of(int memory) const { return numbers_[memory]; }
  std::string name_of(int memory) const;
  const std::string& text(ExprId id);
  /// Like `text`, in parentheses if it needs them beside an operator.
  std::string operand(ExprId id);
  /// `function` applied to the expression's operands.
  Spelling call(std::string_view function, const Expression& expression);

 private:
  Spelling spell(const Expression& expression);
  std::string name_value(ExprId id);
  void line(int depth, std::string_view statement);
  void declare(ExprId id, const std::string& value, int depth);
  void print_let(ExprId id, int depth);
  void print_nested(const std::string& head, const Statement& statement, int depth);
  void print_statement(const Statement& statement, int depth);

  const kernel::Kernel& kernel_;
  Syntax& syntax_;
  std::vector<int> uses_;
  std::vector<Spelling> spellings_;
  std::vector<int> numbers_;
  int named_values_ = 0;
  std::string body_;
};

/// Whether a language can be trusted with the float as a decimal number. None can write infinity or
/// NaN, and some refuse or flush the ends of the range.
bool has_decimal_form(uint32_t float_bits);

}  // namespace weft::render
