// Products of matrices.
#include <algorithm>
#include <cctype>

#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  if (!is_float(x->dtype()) && Scalar(factor).to(x->dtype()).as_double() != factor) {
    fail(ErrorKind::Unsupported, "cannot scale {} by {}", ir::type_of(x), factor);
  }
  return mul(x, factor);
}

Value gemm(Call& call) {
  call.ignore({"broadcast"});
  const auto matrix = [&](int input, std::string_view transposed) {
    check_rank(call[input], 2, 2);
    return call.flag(transposed) ? ops::swap_axes(call[input], 0, 1) : call[input];
  };
  Value result =
      scaled(ops::matmul(matrix(0, "transA"), matrix(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return result;
  return add(result, ops::broadcast_to(scaled(call[2], beta), result->shape()));
}

/// A letter for each axis. The axes of an ellipsis get codes below 'A', the last one the highest.
using Labels = std::string;

bool contains(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <typename Predicate>
Labels those(Labels labels, Predicate keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

constexpr int kMostEllipsisAxes = 'A' - 1;

/// `ellipsis` is how many axes "..." stands for, should it occur.
Labels parse_labels(std::string_view term, int ellipsis) {
  Labels labels(term);
  if (const size_t dots = labels.find("..."); dots != Labels::npos) {
    if (ellipsis < 0 || ellipsis > kMostEllipsisAxes)
      fail(ErrorKind::InvalidArgument, "'{}' has no fit", term);
    labels.erase(dots, 3);
    for (int i = 1; i <= ellipsis; ++i) labels.insert(dots, 1, static_cast<char>('A' - i));
  }
  if (contains(labels, '.')) fail(ErrorKind::InvalidArgument, "'{}' has a stray dot", term);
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
      value = ops::narrow(square, first, 0, extent, extent + 1);
      labels.erase(second, 1);
    }
  }

  void sum_all_but(const Labels& needed) {
    const Labels summed = those(labels, [&](char label) { return !contains(needed, label); });
    value = ops::reduce(Op::Add, value, axes_of(summed), false);
    labels = those(labels, [&](char label) { return contains(needed, label); });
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
  const Labels shared = those(a.labels, [&](char label) { return contains(b.labels, label); });
  const auto is_own = [&](char label) { return !contains(shared, label); };
  const Labels batch = those(shared, [&](char label) { return contains(needed, label); });
  const Labels inner = those(shared, [&](char label) { return !contains(needed, label); });
  const Labels rows = those(a.labels, is_own);
  const Labels columns = those(b.labels, is_own);

  const Dims depth = ops::broadcast_shapes("einsum", a.extents_of(inner), b.extents_of(inner));
  for (Term* term : {&a, &b}) {
    Dims shape = term->value->shape();
    for (size_t i = 0; i < inner.size(); ++i) shape[term->labels.find(inner[i])] = depth[i];
    term->value = ir::expand(term->value, std::move(shape));
  }
  const Value left = a.as_matrices(batch, rows, inner);
  const Value right = b.as_matrices(batch, inner, columns);
  const Value result = inner.empty() ? mul(left, right) : ops::matmul(left, right);
  const Dims shape = joined(extents(result, 0, result->rank() - 2),
                            joined(a.extents_of(rows), b.extents_of(columns)));
  return {ir::reshape(result, shape), batch + rows + columns};
}

std::vector<Term> parse_operands(std::string_view text, const Values& values) {
  check_count("the equation", std::ranges::count(text, ',') + 1, values.size());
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

/// Without `text`, it is the ellipsis and then the letters that occur once, in alphabetical order.
Labels parse_result(std::optional<std::string_view> text, const Labels& given) {
  Labels all = given;
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  if (!text) {
    return those(all,
                 [&](char label) { return label < 'A' || std::ranges::count(given, label) == 1; });
  }
  const Labels ellipsis = those(all, [](char label) { return label < 'A'; });
  Labels result = parse_labels(*text, static_cast<int>(ellipsis.size()));
  for (const char label : result) {
    if (!contains(all, label) || std::ranges::count(result, label) > 1) {
      fail(ErrorKind::InvalidArgument, "'{}' repeats a label, or has one that no operand has",
           *text);
    }
  }
  return result;
}

Value einsum(Call& call) {
  std::string equation(call.text("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string operands = equation.substr(0, arrow);
  std::optional<std::string> result_text;
  if (arrow != std::string::npos) result_text = equation.substr(arrow + 2);
  const auto is_label = [](unsigned char c) { return std::isalpha(c) != 0 || c == '.'; };
  if (!std::ranges::all_of(those(operands, [](char c) { return c != ','; }), is_label) ||
      !std::ranges::all_of(result_text.value_or(""), is_label)) {
    fail(ErrorKind::InvalidArgument, "'{}' is not an equation", equation);
  }

  std::vector<Term> terms = parse_operands(operands, call.inputs());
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

/// Gaussian elimination with partial pivoting. Each step leaves a matrix that is smaller by one.
Value determinant(Call& call) {
  check_rank(call[0], 2);
  const Dims batch = extents(call[0], 0, call[0]->rank() - 2);
  const int64_t size = decide_value(call[0]->dim(-1));
  check_shape("the input", call[0], joined(batch, {size, size}));
  check_unrollable(size);
  Value matrix = ir::reshape(widened(call[0]), {product(batch), size, size});
  Value result = ir::full({product(batch), 1, 1}, 1, matrix->dtype());
  for (int64_t rest = size - 1; rest >= 0; --rest) {
    const Value best =
        ops::arg_extremum(Op::Max, unary(Op::Abs, ops::narrow(matrix, 2, 0, 1)), 1, true);
    const Value is_best = ops::equal(ir::iota({rest + 1, 1}, 0, DType::I64), best);
    const Value row = ir::reduce(Op::Add, where(is_best, matrix, 0), {1});
    const Value pivot = ops::narrow(row, 2, 0, 1);
    result = mul(result, where(ops::equal(best, 0), pivot, unary(Op::Neg, pivot)));
    const Value others =
        ops::narrow(where(is_best, ops::narrow(matrix, 1, 0, 1), matrix), 1, 1, rest);
    const Value factors = div(ops::narrow(others, 2, 0, 1), where(ops::equal(pivot, 0), 1, pivot));
    matrix = ir::materialise(ops::narrow(sub(others, mul(factors, row)), 2, 1, rest));
  }
  return ir::cast(ir::reshape(result, batch), call[0]->dtype());
}

}  // namespace

OpTable matrix_ops() {
  return {
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", [](Call& call) { return ops::matmul(call[0], call[1]); }},
  };
}

}  // namespace weft::onnx
