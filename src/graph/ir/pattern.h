// Graph patterns and rewrite rules. Patterns are built with operators, so a rule is one line.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "graph/ir/node.h"

namespace weft::ir {

class Match;

class Pattern {
 public:
  /// Matches a Const of this value. In a replacement, it has the type and shape of its neighbours.
  Pattern(double number);  // NOLINT(google-explicit-constructor)
  /// Matches `op`, with commutative operands in either order. Without operands, any inputs match.
  explicit Pattern(Op op, std::vector<Pattern> operands = {});

  /// Matches any value, and the same one wherever it appears.
  static Pattern any(int slot);
  /// The same pattern, with its match captured in `slot`.
  Pattern as(int slot) const;

  std::optional<Op> op() const { return op_; }
  /// Calls `accept` for each way in which the pattern matches, until it returns true.
  bool match(const Value& value, Match& match, const std::function<bool()>& accept) const;
  /// The pattern as a graph, made of what `match` captured. Only elementwise ops can be built.
  Value build(const Match& match, const Value& like) const;

 private:
  friend class Match;
  Pattern() = default;

  bool match_operands(const Values& inputs, size_t first, Match& match,
                      const std::function<bool()>& accept) const;

  std::optional<Op> op_;
  std::optional<double> number_;
  int slot_ = -1;
  std::vector<Pattern> operands_;
};

inline Pattern operator+(const Pattern& a, const Pattern& b) { return Pattern(Op::Add, {a, b}); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return Pattern(Op::Sub, {a, b}); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return Pattern(Op::Mul, {a, b}); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return Pattern(Op::Div, {a, b}); }
inline Pattern operator&(const Pattern& a, const Pattern& b) { return Pattern(Op::And, {a, b}); }
inline Pattern operator|(const Pattern& a, const Pattern& b) { return Pattern(Op::Or, {a, b}); }
inline Pattern operator-(const Pattern& a) { return Pattern(Op::Neg, {a}); }
inline Pattern operator~(const Pattern& a) { return Pattern(Op::Not, {a}); }

inline Pattern select(const Pattern& condition, const Pattern& if_true, const Pattern& if_false) {
  return Pattern(Op::Select, {condition, if_true, if_false});
}

/// What a pattern captured.
class Match {
 public:
  Match(Value root, const NodeSet& shared) : root_(std::move(root)), shared_(&shared) {}

  const Value& root() const { return root_; }
  const Value& operator[](const Pattern& captured) const { return slots_.at(captured.slot_); }
  /// Whether more than one node uses `value`, so that rewriting one use would compute it twice.
  bool is_shared(const Value& value) const { return shared_->contains(value.get()); }

 private:
  friend class Pattern;

  Value root_;
  const NodeSet* shared_;
  std::array<Value, 6> slots_;
};

using Condition = std::function<bool(const Match&)>;
/// Gives the replacement, or null to decline.
using Replacement = std::function<Value(const Match&)>;

struct Rule {
  std::string_view name;
  Pattern pattern;
  Replacement replacement;
  /// For a pattern that matches any value: the ops that the rule is tried on. Null means all.
  bool (*applies_to)(Op) = nullptr;
};

Rule rule(std::string_view name, const Pattern& from, const Pattern& to,
          const Condition& when = {});
inline Rule rule(std::string_view name, const Pattern& from, Replacement to) {
  return {name, from, std::move(to)};
}
inline Rule rule(std::string_view name, bool (*applies_to)(Op), Replacement to) {
  return {name, Pattern::any(0), std::move(to), applies_to};
}

}  // namespace weft::ir
