#include "graph/ops/einsum.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "graph/ops/composites.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

/// A letter for each axis. The axes of an ellipsis get codes below 'A', the last one the highest.
using Labels = std::string;

bool contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <typename Predicate>
Labels filter_labels(Labels labels, Predicate keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

constexpr int kMaxEllipsisAxes = 'A' - 1;

/// `ellipsis` is how many axes "..." stands for, should it occur.
Labels parse_labels(std::string_view term, int ellipsis) {
  Labels labels(term);
  const size_t dots = labels.find("...");
  if (dots != Labels::npos) labels.erase(dots, 3);
  if (contains(labels, '.')) fail(ErrorKind::InvalidArgument, "'{}' has a stray dot", term);
  if (dots == Labels::npos) return labels;
  if (ellipsis < 0 || ellipsis > kMaxEllipsisAxes) {
    fail(ErrorKind::InvalidArgument, "'{}' does not fit its operand's axes", term);
  }
  for (int i = 1; i <= ellipsis; ++i) labels.insert(dots, 1, static_cast<char>('A' - i));
  return labels;
}

struct Term {
  Value value;
  Labels labels;

  Dims extents_of(const Labels& wanted) const { return pick(value->shape(), axes_of(wanted)); }

  std::vector<int> axes_of(const Labels& wanted) const {
    std::vector<int> axes;
    for (const char label : wanted) axes.push_back(static_cast<int>(labels.find(label)));
    return axes;
  }

  /// Takes the diagonal of any two axes that share a label.
  void merge_repeats() {
    for (int second = value->rank() - 1; second > 0; --second) {
      const auto first = static_cast<int>(labels.find(labels[second]));
      if (first == second) continue;
      const int64_t extent = decide_value(value->dim(first));
      if (!decide_equal(value->dim(second), extent)) {
        fail(ErrorKind::InvalidArgument, "axes {} and {} of {} have no diagonal", first, second,
             ir::type_of(value));
      }
      const Value square = merge_axes(move_axis(value, second, first + 1), first, first + 2);
      value = narrow(square, first, 0, extent, extent + 1);
      labels.erase(second, 1);
    }
  }

  void sum_all_but(const Labels& needed) {
    const Labels summed =
        filter_labels(labels, [&](char label) { return !contains(needed, label); });
    value = reduce(Op::Add, value, axes_of(summed), false);
    labels = filter_labels(labels, [&](char label) { return contains(needed, label); });
  }

  /// As [batch..., rows, columns].
  Value as_matrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    return ir::reshape(
        ir::permute(value, axes_of(batch + rows + columns)),
        joined(extents_of(batch), {product(extents_of(rows)), product(extents_of(columns))}));
  }
};

/// The product of two terms, summed over every label that is not `needed` later.
Term contract(Term a, Term b, const Labels& needed) {
  a.sum_all_but(needed + b.labels);
  b.sum_all_but(needed + a.labels);
  const Labels shared =
      filter_labels(a.labels, [&](char label) { return contains(b.labels, label); });
  const auto is_own = [&](char label) { return !contains(shared, label); };
  const Labels batch = filter_labels(shared, [&](char label) { return contains(needed, label); });
  const Labels inner = filter_labels(shared, [&](char label) { return !contains(needed, label); });
  const Labels rows = filter_labels(a.labels, is_own);
  const Labels columns = filter_labels(b.labels, is_own);

  const Dims depth = broadcast_shapes("einsum", a.extents_of(inner), b.extents_of(inner));
  for (Term* term : {&a, &b}) {
    Dims shape = term->value->shape();
    for (size_t i = 0; i < inner.size(); ++i) shape[term->labels.find(inner[i])] = depth[i];
    term->value = ir::expand(term->value, std::move(shape));
  }
  const Value left = a.as_matrices(batch, rows, inner);
  const Value right = b.as_matrices(batch, inner, columns);
  const Value result = inner.empty() ? mul(left, right) : matmul(left, right);
  const Dims shape = joined(extents(result, 0, result->rank() - 2),
                            joined(a.extents_of(rows), b.extents_of(columns)));
  return {ir::reshape(result, shape), batch + rows + columns};
}

std::vector<Term> parse_operands(std::string_view text, const Values& values) {
  if (const int64_t count = std::ranges::count(text, ',') + 1; count != std::ssize(values)) {
    fail(ErrorKind::InvalidArgument, "'{}' names {} operand(s), but got {}", text, count,
         values.size());
  }
  std::vector<Term> terms;
  for (const Value& value : values) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), term.size() + 1));
    terms.push_back({value, parse_labels(term, value->rank() + 3 - static_cast<int>(term.size()))});
    if (std::ssize(terms.back().labels) != value->rank()) {
      fail(ErrorKind::InvalidArgument, "'{}' does not name the axes of {}", term,
           ir::type_of(value));
    }
  }
  return terms;
}

/// Without `text`, the result is the ellipsis and then the letters that occur once, sorted.
Labels parse_result(std::optional<std::string_view> text, const Labels& given) {
  Labels all = given;
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  if (!text) {
    return filter_labels(
        all, [&](char label) { return label < 'A' || std::ranges::count(given, label) == 1; });
  }
  const Labels ellipsis = filter_labels(all, [](char label) { return label < 'A'; });
  Labels result = parse_labels(*text, static_cast<int>(ellipsis.size()));
  for (const char label : result) {
    if (!contains(all, label) || std::ranges::count(result, label) > 1) {
      fail(ErrorKind::InvalidArgument, "'{}' repeats a label, or has one that no operand has",
           *text);
    }
  }
  return result;
}

}  // namespace

Value einsum(std::string_view text, const Values& values) {
  std::string equation(text);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow);
  std::optional<std::string> result_text;
  if (arrow != std::string::npos) result_text = equation.substr(arrow + 2);
  const auto is_label = [](unsigned char c) { return std::isalpha(c) != 0 || c == '.'; };
  if (!std::ranges::all_of(filter_labels(operands, [](char c) { return c != ','; }), is_label) ||
      !std::ranges::all_of(result_text.value_or(""), is_label)) {
    fail(ErrorKind::InvalidArgument, "'{}' is not an equation", equation);
  }

  std::vector<Term> terms = parse_operands(operands, values);
  const auto labels_from = [&](size_t first) {
    Labels labels;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i].labels;
    return labels;
  };
  const Labels result = parse_result(result_text, labels_from(0));
  for (Term& term : terms) term.merge_repeats();
  Term total = terms.front();
  for (size_t i = 1; i < terms.size(); ++i) {
    total = contract(total, terms[i], result + labels_from(i + 1));
  }
  total.sum_all_but(result);
  return ir::permute(total.value, total.axes_of(result));
}

}  // namespace weft::ops
