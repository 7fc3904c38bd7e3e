#include <weft/nn.h>

#include "tensor/expression.h"
#include "tensor/nn/support.h"

namespace weft::nn {
namespace {

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Sum ? sum(losses) : mean(losses);
}

void check_targets(std::string_view loss, const Tensor& predictions, const Tensor& targets,
                   const Shape& expected) {
  detail::check_same_device(loss, predictions.device(), targets.device());
  if (targets.shape() != expected) {
    fail(ErrorKind::InvalidArgument, "{}: the targets for {} must have the shape {}, but are {}",
         loss, describe(predictions), list_of(expected), describe(targets));
  }
}

Tensor errors(std::string_view loss, const Tensor& predictions, const Tensor& targets) {
  check_targets(loss, predictions, targets, predictions.shape());
  return widened(predictions) - widened(targets);
}

/// The score of each label, as a masked sum rather than a gather, so that the gradient is
/// elementwise and fuses with the softmax's gradient.
Tensor labelled_scores(const Tensor& scores, const Tensor& labels) {
  const int64_t classes = scores.shape().back();
  // Unlike an index, a negative label does not count from the end.
  const Tensor hits = detail::with_op_name(
      "cross_entropy", one_hot(where(labels < 0, labels - classes, labels), classes, DType::Bool));
  return sum(where(hits, scores, 0), -1);
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets,
                     const CrossEntropyOptions& options) {
  check_fraction("cross_entropy", "label_smoothing", options.label_smoothing);
  if (logits.rank() == 0 || logits.shape().back() == 0) {
    fail(ErrorKind::InvalidArgument, "cross_entropy: the logits {} have no classes",
         describe(logits));
  }
  const Tensor scores = log_softmax(widened(logits));
  const auto losses_for = [&](const Tensor& expected_scores) {
    const double smoothing = options.label_smoothing;
    return smoothing == 0 ? -expected_scores
                          : (smoothing - 1) * expected_scores - smoothing * mean(scores, -1);
  };
  if (is_float(targets.dtype())) {
    check_targets("cross_entropy", logits, targets, logits.shape());
    return reduced(losses_for(sum(scores * targets, -1)), options.reduction);
  }
  check_targets("cross_entropy", logits, targets,
                {logits.shape().begin(), logits.shape().end() - 1});
  const Tensor labels = astype(targets, DType::I64);
  const Tensor counts = labels != options.ignore_index;
  const Tensor losses =
      where(counts, losses_for(labelled_scores(scores, where(counts, labels, 0))), 0);
  if (options.reduction != Reduction::Mean) return reduced(losses, options.reduction);
  return sum(losses) / sum(astype(counts, losses.dtype()));
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        Reduction reduction) {
  check_targets("binary_cross_entropy_with_logits", logits, targets, logits.shape());
  const Tensor x = widened(logits);
  return reduced((1 - widened(targets)) * x + softplus(-x), reduction);
}

Tensor mse_loss(const Tensor& predictions, const Tensor& targets, Reduction reduction) {
  return reduced(square(errors("mse_loss", predictions, targets)), reduction);
}

Tensor l1_loss(const Tensor& predictions, const Tensor& targets, Reduction reduction) {
  return reduced(abs(errors("l1_loss", predictions, targets)), reduction);
}

}  // namespace weft::nn
