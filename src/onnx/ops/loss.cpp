#include "onnx/ops/log_softmax.h"

namespace weft::onnx {
namespace {

constexpr int kClassAxis = 1;

Value negative_log_likelihood(Call& call, const Value& log_probabilities) {
  check_rank(log_probabilities, 2);
  const Value scores = widened(log_probabilities);
  Value targets = ir::cast(call[1], DType::I64);
  const Value ignored = call.has("ignore_index") ? ops::equal(targets, call.integer("ignore_index"))
                                                 : ir::full(targets->shape(), Scalar(false));
  targets = where(ignored, 0, targets);
  const Value weights = where(
      ignored, 0,
      call.has(2) ? ir::gather(widened(call[2]), targets, 0) : ir::full({}, 1, scores->dtype()));
  const Value picked = ops::squeeze(
      gather_elements(scores, ops::unsqueeze(targets, kClassAxis), kClassAxis), {kClassAxis});
  Value loss = where(ignored, 0, mul(unary(Op::Neg, picked), weights));

  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  const std::vector<int> all = axis_range(0, loss->rank());
  if (reduction != "none") loss = ops::reduce(Op::Add, loss, all, false);
  if (reduction == "mean") loss = div(loss, ops::reduce(Op::Add, weights, all, false));
  return ir::cast(loss, log_probabilities->dtype());
}

Values cross_entropy(Call& call) {
  const Value log_probabilities = precise_log_softmax(call[0], {kClassAxis});
  return {negative_log_likelihood(call, log_probabilities), log_probabilities};
}

}  // namespace

OpTable loss_ops() {
  return {
      {"NegativeLogLikelihoodLoss",
       [](Call& call) { return negative_log_likelihood(call, call[0]); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
  };
}

}  // namespace weft::onnx
