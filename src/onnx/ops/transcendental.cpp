// The transcendental functions that are no primitives.
#include "onnx/ops/common.h"

namespace weft::onnx {
namespace {

template <Value (*kFunction)(const Value&)>
Value rounded_once(Call& call) {
  return ops::in_float32(call[0], kFunction);
}

}  // namespace

OpTable transcendental_ops() {
  return {
      {"Acos", rounded_once<ops::acos>},      {"Acosh", rounded_once<ops::acosh>},
      {"Asin", rounded_once<ops::asin>},      {"Asinh", rounded_once<ops::asinh>},
      {"Atan", rounded_once<ops::atan>},      {"Atanh", rounded_once<ops::atanh>},
      {"Cosh", rounded_once<ops::cosh>},      {"Sinh", rounded_once<ops::sinh>},
      {"Expm1", rounded_once<exp_minus_one>}, {"Log1p", rounded_once<log_of_one_plus>},
      {"Tan", rounded_once<ops::tan>},
  };
}

}  // namespace weft::onnx
