#include "onnx/ops/heads.h"

namespace weft::onnx {
namespace {

/// Takes the heads out of the last axis of a 3D input. `count` names the attribute that has them.
Value split_input(Call& call, int input, std::string_view count) {
  call.ignore({count});
  return call[input]->rank() == 4 ? call[input] : split_heads(call[input], head_count(call, count));
}

/// A mask may stop short of the last keys, which it then hides.
Value covering(const Value& mask, const Dim& keys, const Scalar& hidden) {
  check_rank(mask, 1, 4);
  if (decide_equal(mask->dim(-1), keys)) return mask;
  if (decide_less(keys, mask->dim(-1))) {
    fail(ErrorKind::InvalidArgument, "the mask {} is longer than the {} keys", ir::type_of(mask),
         keys.to_string());
  }
  return ops::pad_to(mask, -1, keys, hidden);
}

void add_masks(Call& call, ops::Attention& parts) {
  const Dim& length = parts.keys->dim(kSequence);
  const auto keep_only = [&](const Value& mask) {
    parts.keep = parts.keep ? both(parts.keep, mask) : mask;
  };
  if (call.has(3)) {
    const DType dtype = parts.queries->dtype();
    if (call[3]->dtype() == DType::Bool) {
      keep_only(covering(call[3], length, false));
    } else {
      parts.bias = covering(ir::cast(call[3], dtype), length, Scalar::lowest(dtype));
    }
  }
  if (call.flag("is_causal")) {
    const Dim past = call.has(4) ? call[4]->dim(kSequence) : 0;
    keep_only(ops::causal_mask(parts.queries->dim(kSequence), length, past));
  }
  if (call.has(6)) {
    keep_only(ops::less(ir::iota({length}, 0, DType::I64), along_axis(call[6], 0, 4)));
  }
}

Values attention(Call& call) {
  if (!is_float(call.dtype("softmax_precision", DType::F32))) {
    fail(ErrorKind::InvalidArgument, "softmax_precision is not a float type");
  }
  const Value queries = split_input(call, 0, "q_num_heads");
  const Value keys = with_past(call.optional(4), split_input(call, 1, "kv_num_heads"));
  const Value values = with_past(call.optional(5), split_input(call, 2, "kv_num_heads"));
  ops::Attention parts{queries, for_each_query_head(keys, queries),
                       ir::cast(for_each_query_head(values, queries), queries->dtype())};
  parts.scale = call.has("scale") ? call.real("scale") : usual_scale(queries);
  add_masks(call, parts);

  const double cap = call.real("softcap", 0);
  const int64_t stage = call.integer("qk_matmul_output_mode", 0);
  const Values stages = score_stages(parts, cap);
  if (stage < 0 || stage >= std::ssize(stages)) {
    fail(ErrorKind::Unsupported, "qk_matmul_output_mode {} is not supported", stage);
  }
  return {join_heads(call, attend(parts, cap)), keys, values, stages[stage]};
}

Value rotary_embedding(Call& call) {
  const Value x = split_input(call, 0, "num_heads");
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const Dim rotated = stated == 0 ? x->dim(-1) : stated;
  const auto cache = [&](int input) {
    return call.has(3) ? ir::gather(call[input], call[3], 0) : call[input];
  };
  return join_heads(call, rotate(x, rotated, cache(1), cache(2), call.flag("interleaved")));
}

}  // namespace

OpTable attention_ops() {
  return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace weft::onnx
