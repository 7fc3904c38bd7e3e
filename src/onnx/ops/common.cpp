#include "onnx/ops/common.h"

namespace weft::onnx {

void check_rank(const Value& x, int least, int most) {
  if (x->rank() < least || x->rank() > most) {
    const std::string_view bound = least == most       ? ""
                                   : x->rank() < least ? "at least "
                                                       : "at most ";
    fail(ErrorKind::InvalidArgument, "expected {}{} axes, but got {}", bound,
         x->rank() < least ? least : most, ir::type_of(x));
  }
}

void check_count(std::string_view what, size_t count, size_t expected) {
  if (count != expected)
    fail(ErrorKind::InvalidArgument, "{} has {} values, but needs {}", what, count, expected);
}

void check_shape(std::string_view what, const Value& x, const Dims& expected) {
  if (!std::ranges::equal(x->shape(), expected, decide_equal)) {
    fail(ErrorKind::InvalidArgument, "{} must have shape {}, but got {}", what, to_string(expected),
         ir::type_of(x));
  }
}

void check_fits(std::string_view what, const Dim& needed, const Dim& available) {
  if (decide_less(available, needed)) {
    fail(ErrorKind::InvalidArgument, "{} takes {} places, but there are only {}", what,
         needed.to_string(), available.to_string());
  }
}

void check_unrollable(Call& call, int64_t steps) {
  constexpr int64_t kNodesInAStep = 8;  // About as many as a model would spell it with.
  if (steps > kMaxUnrolledSteps) {
    fail(ErrorKind::Unsupported, "more than {} steps are not supported", kMaxUnrolledSteps);
  }
  call.budget().spend_nodes(steps * kNodesInAStep);
}

}  // namespace weft::onnx
