// The linear models and support vector machines of ai.onnx.ml. Its specification leaves much open,
// such as the two scores of a binary classifier; there they give what ONNX Runtime gives.
#include <numbers>

#include "onnx/ops/ml.h"
#include "onnx/ops/repeat.h"

namespace weft::onnx {
namespace {

/// The inverse of the normal distribution, by Winitzki's approximation, as in ONNX Runtime.
Value probit(const Value& p) {
  constexpr double kA = 0.147;
  const Value logarithm = unary(Op::Log, mul(mul(p, sub(1, p)), 4));
  const Value t = add(mul(logarithm, 0.5), 2 / (std::numbers::pi * kA));
  const Value root = ops::sqrt(sub(mul(t, t), div(logarithm, kA)));
  // Both branches equal `root - t`, but the plain difference would cancel near p = 0.5.
  const Value square = where(ops::less(t, 0), sub(root, t), div(div(logarithm, -kA), add(root, t)));
  return mul(ops::sign(sub(p, 0.5)), ops::sqrt(mul(ops::relu(square), 2)));
}

std::string_view post_transform_of(Call& call) {
  return call.choice("post_transform", {"NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT"});
}

/// With a single score for each sample, only PROBIT has an effect.
Value post_transformed(Call& call, const Value& scores) {
  const std::string_view name = post_transform_of(call);
  if (name == "PROBIT") return probit(scores);
  if (name == "NONE" || decide_equal(scores->dim(1), 1)) return scores;
  if (name == "LOGISTIC") return ops::sigmoid(scores);
  if (name == "SOFTMAX") return ops::softmax(scores, {1});
  const Value is_zero = ops::less_equal(unary(Op::Abs, scores), 1e-7);
  return ops::softmax(where(is_zero, -HUGE_VAL, scores), {1});
}

/// The final scores of two classes, from one score: a margin, or else a probability.
Value scores_of_two(Call& call, const Value& score, bool is_margin) {
  const std::string_view name = post_transform_of(call);
  const Value pair = ir::concat({sub(is_margin || name == "LOGISTIC" ? 0 : 1, score), score}, 1);
  return name.starts_with("SOFTMAX") ? pair : post_transformed(call, pair);
}

/// The list `name`, as a matrix with a column for each feature of the samples `x`.
Value feature_rows(Call& call, std::string_view name, const Dim& rows, const Value& x) {
  const Value list = float_list(call, name);
  check_shape(name, list, {rows * x->dim(1)});
  return ir::reshape(list, {rows, x->dim(1)});
}

Value times_rows(const Value& x, const Value& rows) {
  return ops::matmul(x, ops::swap_axes(rows, 0, 1));
}

/// Between each row of `a` and each of `b`.
Value squared_distances(const Value& a, const Value& b) {
  const Value difference = sub(ops::unsqueeze(a, 1), b);
  return ops::reduce(Op::Add, mul(difference, difference), {2}, false);
}

Value linear_scores(Call& call, const Dim& count, std::string_view intercepts) {
  const Value x = as_samples(call[0]);
  Value y = times_rows(x, feature_rows(call, "coefficients", count, x));
  if (!call.has(intercepts)) return y;
  return add(y, ops::broadcast_to(float_list(call, intercepts), y->shape()));
}

Value class_labels(Call& call) {
  refuse_strings(call, "classlabels_strings");
  return integer_list(call, "classlabels_ints");
}

Value best_label(const Value& labels, const Value& scores) {
  check_shape("classlabels_ints", labels, {scores->dim(1)});
  return ir::gather(labels, ops::arg_extremum(Op::Max, scores, 1, false), 0);
}

Value linear_regressor(Call& call) {
  return post_transformed(call, linear_scores(call, call.integer("targets", 1), "intercepts"));
}

Values linear_classifier(Call& call) {
  call.ignore({"multi_class"});  // It tells how the model was trained.
  const Value labels = class_labels(call);
  const Dim count = float_list(call, "coefficients")->dim(0) / max(as_samples(call[0])->dim(1), 1);
  const Value scores = linear_scores(call, count, "intercepts");
  if (!decide_equal(count, 1)) return {best_label(labels, scores), post_transformed(call, scores)};
  const Value is_positive = ir::cast(ops::less(0, ops::squeeze(scores, {1})), DType::I64);
  if (labels->dim(0) != 2) return {is_positive, post_transformed(call, scores)};
  return {ir::gather(labels, is_positive, 0), scores_of_two(call, scores, false)};
}

/// The kernel of each sample with each of `count` support vectors.
Value svm_kernels(Call& call, const Dim& count) {
  const Value x = as_samples(call[0]);
  const Value vectors = feature_rows(call, "support_vectors", count, x);
  const std::string_view type = call.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<float> parameters = call.reals("kernel_params");  // Gamma, coef0 and the degree.
  parameters.resize(3);
  if (type == "LINEAR") return times_rows(x, vectors);
  if (type == "RBF") return ops::exp(mul(squared_distances(x, vectors), -parameters[0]));
  const Value y = add(mul(times_rows(x, vectors), parameters[0]), parameters[1]);
  return type == "POLY" ? ops::apply(Op::Pow, {y, parameters[2]}) : unary(Op::Tanh, y);
}

/// Without support vectors, a machine is a linear model.
Value svm_linear_scores(Call& call, const Dim& count) {
  call.ignore({"kernel_type", "kernel_params", "support_vectors"});
  return linear_scores(call, count, "rho");
}

Value svm_regressor(Call& call) {
  post_transform_of(call);
  const int64_t count = call.integer("n_supports", 0);
  const Value y = count < 1 ? svm_linear_scores(call, 1)
                            : add(ops::matmul(svm_kernels(call, count),
                                              ops::unsqueeze(float_list(call, "coefficients"), 1)),
                                  ir::reshape(float_list(call, "rho"), {}));
  return call.flag("one_class") ? where(ops::less(0, y), ir::full_like(y, 1), -1) : y;
}

/// The probabilities [samples, classes] that best fit `wins[n, i, j]`, the probability that class i
/// beats j. This is the iteration of Wu, Lin and Weng with LIBSVM's stopping rule; that stops early
/// enough for the exact solution to differ in the third digit.
Value couple_pairwise(Call& call, const Value& wins) {
  constexpr int64_t kMaxSweeps = 100;
  const int64_t classes = decide_value(wins->dim(1));
  check_unrollable(call, classes);
  const Value is_diagonal = ops::equal(ops::diagonal_numbers({classes, classes}), 0);
  const Value q = call.keep({where(is_diagonal, ir::reduce(Op::Add, mul(wins, wins), {1}),
                                   unary(Op::Neg, mul(wins, ops::swap_axes(wins, 1, 2))))})[0];
  const auto residuals = [&](const Value& p) {
    const Value qp = ops::reduce(Op::Add, mul(q, ops::unsqueeze(p, 1)), {2}, false);
    return sub(ir::reduce(Op::Add, mul(p, qp), {1}), qp);
  };
  const auto is_unsettled = [&](const Value& p) {
    const Value error = ir::reduce(Op::Max, unary(Op::Abs, residuals(p)), {1});
    return ops::less_equal(0.005 / static_cast<double>(classes), error);
  };
  const auto sweep = [&](const Dim&, const Values& state) {
    Value p = state[0];
    for (int64_t i = 0; i < classes; ++i) {
      const Value step =
          div(ops::narrow(residuals(p), 1, i, 1), ops::narrow(entry(q, 1, i), 1, i, 1));
      const Value is_own = ops::equal(ir::iota({classes}, 0, DType::I32), i);
      p = ir::materialise(div(where(is_own, add(p, step), p), add(step, 1)));
    }
    p = where(is_unsettled(state[0]), p, state[0]);
    return Trips{{p}, {}, ops::reduce(Op::Max, is_unsettled(p), {0, 1}, false)};
  };
  const Value even = ir::full(extents(wins, 0, 2), Scalar(1.0F / static_cast<float>(classes)));
  return repeat(call, kMaxSweeps, {{even}, {}, ir::full({}, Scalar(true))}, sweep).state[0];
}

/// One machine for each pair of classes, which votes for one of the two.
Values svm_classifier(Call& call) {
  const Value labels = class_labels(call);
  const std::vector<int64_t> sizes = call.integers("vectors_per_class");
  if (std::ranges::all_of(sizes, [](int64_t size) { return size == 0; })) {
    const Value scores = svm_linear_scores(call, labels->dim(0));
    return {best_label(labels, scores), post_transformed(call, scores)};
  }
  const auto classes = std::ssize(sizes);
  const Value rho = float_list(call, "rho");
  check_shape("rho", rho, {classes * (classes - 1) / 2});
  Values runs;
  std::vector<int64_t> firsts;
  std::vector<int64_t> seconds;
  for (int64_t i = 0; i < classes; ++i) {
    check_fits("a class", 0, sizes[i]);
    runs.push_back(ir::full({sizes[i]}, Scalar(i)));
    for (int64_t j = i + 1; j < classes; ++j) {
      firsts.push_back(i);
      seconds.push_back(j);
    }
  }
  const Value owner = ir::concat(std::move(runs), 0);  // The class of each support vector.
  const Value first = call.constant_list(firsts);
  const Value second = call.constant_list(seconds);
  const Value kernels = svm_kernels(call, owner->dim(0));
  // A vector has a coefficient for each class but its own.
  const Value coefficients = feature_rows(call, "coefficients", classes - 1, kernels);
  const auto side = [&](const Value& own, const Value& row) {
    return where(ops::equal(ops::unsqueeze(own, 1), owner), ir::gather(coefficients, row, 0), 0);
  };
  const Value margins =
      add(times_rows(kernels, add(side(first, sub(second, 1)), side(second, first))), rho);
  const Value winners = ops::unsqueeze(where(ops::less(0, margins), first, second), 2);
  const Value votes = ir::cast(ops::equal(winners, ir::iota({classes}, 0, DType::I64)), DType::I32);
  const Value label = best_label(labels, ops::reduce(Op::Add, votes, {1}, false));
  if (call.reals("prob_a").empty()) {
    call.ignore({"prob_b"});
    return {label, classes == 2 ? scores_of_two(call, margins, post_transform_of(call) == "NONE")
                                : post_transformed(call, margins)};
  }

  // Platt scaling gives the probability that the first of a pair wins.
  const Value logits = affine(margins, float_list(call, "prob_a"), float_list(call, "prob_b"));
  const Value chances = clamp(ops::sigmoid(unary(Op::Neg, logits)), 1e-7, 1 - 1e-7);
  const Value i = ir::iota({classes, classes}, 0, DType::I32);
  const Value j = ir::iota({classes, classes}, 1, DType::I32);
  const Value low = minimum(i, j);
  const Value pair = sub(add(div(mul(low, sub(2 * classes - 3, low)), 2), maximum(i, j)), 1);
  const Value chance = ir::gather(chances, pair, 1);
  const Value wins = where(ops::less(i, j), chance, where(ops::less(j, i), sub(1, chance), 0));
  const Value kept_label = call.keep({label})[0];
  return {kept_label, post_transformed(call, couple_pairwise(call, wins))};
}

Value pairwise_distances(Call& call) {
  check_rank(call[0], 2, 2);
  check_rank(call[1], 2, 2);
  check_shape("B", call[1], {call[1]->dim(0), call[0]->dim(1)});
  const Value squares = squared_distances(call[0], call[1]);
  const bool is_squared = call.choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  return is_squared ? squares : ops::sqrt(squares);
}

}  // namespace

OpTable ml_predictor_ops() {
  return {
      {"ai.onnx.ml.LinearClassifier", linear_classifier, "Refuses strings as labels"},
      {"ai.onnx.ml.LinearRegressor", linear_regressor,
       "As in ONNX Runtime, PROBIT is the only `post_transform` that changes a single target"},
      {"ai.onnx.ml.SVMClassifier", svm_classifier,
       "Refuses strings as labels. For probabilities, a flag is read back after each iteration"},
      {"ai.onnx.ml.SVMRegressor", svm_regressor,
       "As in ONNX Runtime, `post_transform` has no effect"},
      {"com.microsoft.CDist", pairwise_distances, "Euclidean distances, or their squares"},
  };
}

}  // namespace weft::onnx
