// The ai.onnx.ml ops that scale, select and encode features.
#include "onnx/ops/ml.h"

namespace weft::onnx {
namespace {

/// Equality by which NaN is a value like any other.
Value is_same_value(const Value& a, const Value& b) {
  if (!is_float(a->dtype())) return ops::equal(a, b);
  return ops::apply(Op::Or, {ops::equal(a, b), both(unary(Op::IsNan, a), unary(Op::IsNan, b))});
}

/// A list with one value, or one for each feature, in the type and shape of `x`.
Value for_each_feature(const Value& list, const Value& x) {
  return ops::broadcast_to(ir::cast(list, x->dtype()), x->shape());
}

Value scale_features(Call& call) {
  Value x = call[0]->dtype() == DType::F64 ? call[0] : ir::cast(call[0], DType::F32);
  if (call.has("offset")) x = sub(x, for_each_feature(float_list(call, "offset"), x));
  if (call.has("scale")) x = mul(x, for_each_feature(float_list(call, "scale"), x));
  return ir::cast(x, DType::F32);
}

Value normalise_samples(Call& call) {
  const Value x = ir::cast(call[0], DType::F32);
  const std::string_view norm = call.choice("norm", {"MAX", "L1", "L2"});
  if (norm != "MAX") {
    return call.delegate("LpNormalization", {x},
                         {proto::integer_attribute("p", norm == "L1" ? 1 : 2)})[0];
  }
  const Value most = ops::reduce(Op::Max, x, {-1}, true);
  return div(x, where(ops::equal(most, 0), 1, most));
}

Value binarise(Call& call) {
  const Value x = is_float(call[0]->dtype()) ? call[0] : ir::cast(call[0], DType::F32);
  return ir::cast(ops::less(call.real("threshold", 0), x), call[0]->dtype());
}

Value impute(Call& call) {
  const Value& x = call[0];
  const Scalar real = call.real("replaced_value_float", 0);
  const Scalar whole = call.integer("replaced_value_int64", 0);
  const bool is_real = is_float(x->dtype());
  const Value imputed = is_real ? float_list(call, "imputed_value_floats")
                                : integer_list(call, "imputed_value_int64s");
  return where(is_same_value(x, ir::full_like(x, is_real ? real : whole)),
               for_each_feature(imputed, x), x);
}

Value extract_features(Call& call) {
  check_rank(call[0], 1);
  const Value x = call[0]->rank() == 1 ? ops::unsqueeze(call[0], 0) : call[0];
  return ir::gather(x, ir::reshape(call[1], {call[1]->element_count()}), x->rank() - 1);
}

Value join_features(Call& call) {
  const std::vector<int64_t> widths = call.integers("inputdimensions");
  check_count("inputdimensions", widths.size(), call.inputs().size());
  Values pieces;
  for (const Value& input : call.inputs()) {
    const Value x = as_samples(input);
    pieces.push_back(pad_or_crop(x, {0, 0}, {0, Dim(widths[pieces.size()]) - x->dim(1)}, 0));
  }
  return ir::concat(std::move(pieces), 1);
}

/// The position of each element of `x` in `keys`, or -1. The last of equal keys counts.
Value position_among(const Value& x, const Value& keys) {
  const Value is_key = is_same_value(ops::unsqueeze(x, x->rank()), keys);
  const Value positions = where(is_key, ir::iota(keys->shape(), 0, DType::I32), -1);
  return ops::reduce(Op::Max, positions, {-1}, false);
}

Value encode_one_hot(Call& call) {
  refuse_strings(call, "cats_strings");
  const Value categories = integer_list(call, "cats_int64s");
  const Value& x = call[0];
  Value position = position_among(ir::cast(x, DType::I64), categories);
  if (is_float(x->dtype())) position = where(unary(Op::IsNan, x), -1, position);
  const Value numbers = ir::iota(categories->shape(), 0, DType::I32);
  if (!call.flag("zeros", true)) {
    const Value count = ir::full({}, categories->dim(0), DType::I32);
    position =
        ir::gather(numbers, where(ops::less(position, 0), count, position), 0, ir::Lookup::Element);
  }
  return ir::cast(ops::equal(ops::unsqueeze(position, x->rank()), numbers), DType::F32);
}

/// The list "keys" or "values", from whichever attribute holds it.
Value label_list(Call& call, const std::string& role) {
  refuse_strings(call, role + "_strings");
  if (call.has(role + "_floats")) return float_list(call, role + "_floats");
  if (call.has(role + "_int64s")) return integer_list(call, role + "_int64s");
  Value list = call.constant(call.tensor(role + "_tensor"));
  check_rank(list, 1, 1);
  return list;
}

Value encode_labels(Call& call) {
  refuse_strings(call, "classes_strings");
  call.ignore({"default_string"});
  const Value keys = label_list(call, "keys");
  const Value values = label_list(call, "values");
  check_shape("the values", values, keys->shape());
  const Scalar real = call.real("default_float", -0.0);
  const Scalar whole = call.integer("default_int64", -1);
  const Value absent =
      call.has("default_tensor")
          ? ir::reshape(call.constant(call.tensor("default_tensor")), {1})
          : ir::full({1}, (is_float(values->dtype()) ? real : whole).to(values->dtype()));
  return ir::gather(ir::concat({values, absent}, 0), position_among(call[0], keys), 0);
}

}  // namespace

void refuse_strings(Call& call, std::string_view name) {
  if (call.texts(name).empty()) return;
  fail(ErrorKind::Unsupported, "attribute '{}' is not supported; {}", name, kAdviceOnStrings);
}

Value as_samples(const Value& x) {
  check_rank(x, 1);
  return ir::cast(x->rank() == 1 ? ops::unsqueeze(x, 0) : merge_axes(x, 1, x->rank()), DType::F32);
}

OpTable ml_feature_ops() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", extract_features},
      {"ai.onnx.ml.Binarizer", binarise},
      {"ai.onnx.ml.FeatureVectorizer", join_features},
      {"ai.onnx.ml.Imputer", impute},
      {"ai.onnx.ml.LabelEncoder", encode_labels, "Refuses strings"},
      {"ai.onnx.ml.Normalizer", normalise_samples},
      {"ai.onnx.ml.OneHotEncoder", encode_one_hot, "Refuses strings"},
      {"ai.onnx.ml.Scaler", scale_features},
  };
}

}  // namespace weft::onnx
