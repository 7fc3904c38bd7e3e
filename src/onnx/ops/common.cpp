#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

Value attribute_list(Call& call, std::string_view name, const Array& list) {
  if (list.size() == 0) fail(ErrorKind::InvalidFile, "attribute '{}' is missing", name);
  return call.constant(list);
}

}  // namespace

Values import_as(Call& call, std::string_view op, Values operands) {
  call.swap_inputs(operands);
  Values results = (*find_op(op))(call);
  call.swap_inputs(operands);
  return results;
}

Value float_list(Call& call, std::string_view name) {
  return attribute_list(call, name, list_array(call.reals(name)));
}

Value integer_list(Call& call, std::string_view name) {
  return attribute_list(call, name, list_array(call.integers(name)));
}

proto::Attribute integer_attribute(std::string_view name, int64_t value) {
  return {.name = name, .type = proto::Attribute::Type::Int, .ints = {value}};
}

proto::Attribute real_attribute(std::string_view name, double value) {
  return {
      .name = name, .type = proto::Attribute::Type::Float, .floats = {static_cast<float>(value)}};
}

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
  if (steps > kMostUnrolledSteps) {
    fail(ErrorKind::Unsupported, "more than {} steps are not supported", kMostUnrolledSteps);
  }
  call.budget().spend_nodes(steps * kNodesInAStep);
}

}  // namespace weft::onnx
