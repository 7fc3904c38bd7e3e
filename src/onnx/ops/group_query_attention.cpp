// ONNX Runtime's GroupQueryAttention. Each sequence of the batch has its own length, so the new
// tokens go to a place in the cache that is known only on the device.
#include "graph/ops/scatter.h"
#include "graph/ops/update.h"
#include "onnx/ops/heads.h"
#include "onnx/ops/quantisation.h"

namespace weft::onnx {
namespace {

enum GroupedInput : uint8_t {
  PastKeyInput = 3,
  PastValueInput,
  LastTokenInput,
  TotalLengthInput,
  CosineInput,
  SineInput,
  PositionInput,
  BiasInput,
  SinkInput,
  KeyScaleInput,
  ValueScaleInput,
  QueryNormInput,
  KeyNormInput,
};

Projections grouped_projections(Call& call) {
  const int64_t heads = call.positive("num_heads");
  const int64_t shared = call.positive("kv_num_heads");
  if (call.has(1) || call.has(2)) {
    return {split_heads(call[0], heads), split_heads(call[1], shared),
            split_heads(call[2], shared)};
  }
  const Value all = split_heads(call[0], Dim(shared) * 2 + heads);
  return {ops::narrow(all, kHeads, 0, heads), ops::narrow(all, kHeads, heads, shared),
          ops::narrow(all, kHeads, Dim(heads) + shared, shared)};
}

/// Queries or keys, normalised and rotated as the node asks.
Value prepare_heads(Call& call, Value x, GroupedInput norm, const Value& positions) {
  const double epsilon = call.real("qk_norm_epsilon", 1e-6F);
  if (call.has(QueryNormInput) || call.has(KeyNormInput)) {
    x = ir::cast(affine(ops::rms_normalise(widened(x), {3}, epsilon), call[norm], nullptr),
                 x->dtype());
  }
  const bool interleaved = call.flag("rotary_interleaved");
  if (!call.flag("do_rotary")) return x;
  return rotate_at(x, positions, call[CosineInput], call[SineInput], interleaved);
}

/// How a cache holds keys or values: as they are, as int8, or as two 4-bit levels in each uint8.
class CacheFormat {
 public:
  CacheFormat(Call& call, std::string_view type, GroupedInput scale, const Value& x)
      : dtype_(x->dtype()), features_(x->dim(3)), bits_(call.integer("kv_cache_bit_width", 0)) {
    const std::string_view mode = call.choice(type, {"NONE", "PER_TENSOR", "PER_CHANNEL"});
    if (mode == "NONE") return;
    if (bits_ != 4 && bits_ != 8) {
      fail(ErrorKind::Unsupported, "kv_cache_bit_width {} is not supported, only 4, 8", bits_);
    }
    const Dims channels{x->dim(kHeads), 1, features_};
    scale_ = ir::reshape(call[scale], mode == "PER_TENSOR" ? Dims() : channels);
  }

  Value encode(const Value& x) const {
    if (!scale_) return x;
    const Value steps = div(widened(x), where(ops::equal(scale_, 0), 1, scale_));
    Value levels = quantised(steps, ir::full({}, bits_ == 4 ? kZero : 0, DType::I8));
    if (bits_ == 8) return levels;
    return ir::cast(ops::regroup_bits(clamp(levels, 0, 15), 4, 8, ceil_div(features_, 2)),
                    DType::U8);
  }

  Value decode(const Value& cache) const {
    if (!scale_) return cache;
    const Value levels =
        bits_ == 8 ? ir::cast(cache, DType::F32)
                   : sub(ir::cast(ops::regroup_bits(cache, 8, 4, features_), DType::F32), kZero);
    return ir::cast(mul(levels, scale_), dtype_);
  }

 private:
  static constexpr int kZero = 8;  // The zero point of 4-bit levels.

  DType dtype_;
  Dim features_;
  int64_t bits_;
  Value scale_;
};

/// A cache of `length` tokens. Each sequence keeps `kept` [batch, 1] tokens of `past`, which may be
/// null. Those of `x` follow, and then zeros.
Value updated_cache(const Value& past, const Value& x, const Value& kept, const Dim& length) {
  Dims shape = x->shape();
  shape[kSequence] = length;
  const Value base =
      past ? ops::pad_to(past, kSequence, length, 0) : ir::full(shape, 0, x->dtype());
  return ops::update(base, x, kept, kSequence, ops::UpdateMode::ClearRest);
}

/// `count` entries of `x` along `axis`, from each sequence's `first` [batch, 1] on. Those beyond
/// the end repeat the last.
Value entries_from(const Value& x, int axis, const Value& first, const Dim& count) {
  Dims shape = x->shape();
  shape[0] = first->dim(0);
  const Value source = ops::broadcast_to(x, shape);
  shape[axis] = count;
  const Value at = add(ir::iota(shape, axis, DType::I32), along_axis(first, 0, 4));
  return gather_elements(source, minimum(at, ir::full({}, x->dim(axis) - 1, DType::I32)), axis);
}

/// How many tokens a sliding cache has dropped when it has seen `tokens`. Once it is full, it drops
/// at once all that its window no longer needs.
Value evicted_tokens(const Value& tokens, const Dim& capacity, int64_t window) {
  if (window < 1 || decide_less(capacity, window)) {
    fail(ErrorKind::InvalidArgument, "a sliding cache of {} cannot hold local_window_size {}",
         capacity.to_string(), window);
  }
  const Value step = ir::full({}, capacity - window + 1, DType::I32);
  return mul(div(maximum(sub(tokens, window), 0), step), step);
}

/// Attention sinks: adds a key whose score is each head's `sinks` and whose value is zero. The key
/// takes a share of the softmax, and attention stays one kernel.
void add_sink_key(ops::Attention& parts, const Value& sinks) {
  const Dim keys = parts.keys->dim(kSequence);
  const Value is_sink = ops::equal(iota_along(keys + 1, 3, 4), ir::full({}, keys, DType::I32));
  const Value others =
      parts.bias ? ops::pad_to(parts.bias, 3, keys + 1, 0) : ir::full({}, 0, sinks->dtype());
  parts.bias = where(is_sink, along_axis(sinks, kHeads, 4), others);
  parts.keep = ops::pad_to(parts.keep, 3, keys + 1, true);
  parts.keys = ops::pad_to(parts.keys, kSequence, keys + 1, 0);
  parts.values = ops::pad_to(parts.values, kSequence, keys + 1, 0);
}

/// The result, and the `qk_output` if there is one. Each query, at `places` [batch, queries] of the
/// cache, sees the keys within its window, up to `last` [batch, 1] and, if causal, up to itself.
Values attend_in_window(Call& call, ops::Attention parts, const Value& places, const Value& last) {
  const auto by_query = [](const Value& x) { return ops::unsqueeze(ops::unsqueeze(x, kHeads), 3); };
  const Value key = iota_along(parts.keys->dim(kSequence), 3, 4);
  const bool is_causal = call.flag("causal", true);
  const Value newest = by_query(is_causal ? minimum(places, last) : last);
  parts.keep = ops::less_equal(key, newest);
  Value sees_a_key;
  if (const int64_t window = call.integer("local_window_size", -1); window != -1) {
    if (window < 1 || !is_causal) {
      fail(ErrorKind::InvalidArgument, "local_window_size {} must be positive, and causal 1",
           window);
    }
    const Value too_old = by_query(sub(places, std::min<int64_t>(window, INT32_MAX)));
    parts.keep = both(parts.keep, ops::less(too_old, key));
    sees_a_key = ops::less(too_old, newest);  // Padding may see none.
  }
  if (call.integer("smooth_softmax", 0) == 1 || call.has(SinkInput)) {
    add_sink_key(parts, call.has(SinkInput) ? call[SinkInput] : ir::full({}, 0, call[0]->dtype()));
  }
  const auto guarded = [&](const Value& x) { return sees_a_key ? where(sees_a_key, x, 0) : x; };
  const Value y = join_heads(call, guarded(ops::attention(parts)));
  const int64_t stage = call.integer("qk_output", 0);
  if (stage != 1 && stage != 2) return {y, nullptr};
  const ops::AttentionScores scores = ops::attention_scores(parts);
  const Value chosen = stage == 1 ? where(parts.keep, scores.masked, 0) : guarded(scores.weights);
  return {y, ir::cast(chosen, y->dtype())};
}

/// The cache grows if `total_sequence_length` exceeds it, unless it slides.
Values group_query_attention(Call& call) {
  call.accept_inputs(KeyNormInput + 1);
  Projections in = grouped_projections(call);
  const Dim queries = in.queries->dim(kSequence);
  const Dim added = in.keys->dim(kSequence);
  const bool has_past = call.has(PastKeyInput);
  if (has_past) {
    check_rank(call[PastKeyInput], 4, 4);
    check_rank(call[PastValueInput], 4, 4);
    check_shape("past_value", call[PastValueInput],
                joined(extents(call[PastKeyInput], 0, 3), {call[PastValueInput]->dim(3)}));
  }
  const Dim past = has_past ? call[PastKeyInput]->dim(kSequence) : 0;
  const Dim total = call.dim(TotalLengthInput);
  const bool slides = call.flag("sliding_window_cache");
  const bool appends = slides || decide_equal(total, past + added);
  // A layer that shares the cache of an earlier one adds no keys.
  const bool shares = !decide_equal(added, queries);
  if ((shares && !decide_equal(added, 0)) || !decide_equal(in.values->dim(kSequence), added) ||
      (!appends && (decide_less(total, queries) || decide_less(past + added, total)))) {
    fail(ErrorKind::InvalidArgument,
         "total_sequence_length {} does not fit a past of {}, queries {} and keys {}",
         total.to_string(), past.to_string(), ir::type_of(in.queries), ir::type_of(in.keys));
  }
  const Dim length = appends ? past + added : max(past, total);

  // A negative length must not count from the end, as an index would.
  const Value stated = ir::reshape(call[LastTokenInput], {in.queries->dim(0), 1});
  Value last = ir::cast(
      ops::checked_indices(where(ops::less(stated, 0), INT32_MAX, stated), slides ? total : length),
      DType::I32);
  // A first prompt may be padded at its end, and is then shorter than the tokens that it adds.
  const Value earlier = maximum(sub(last, ir::full({}, queries - 1, DType::I32)), 0);
  Value places = add(earlier, iota_along(queries, 1, 2));
  Value kept = shares ? add(last, 1) : earlier;

  Value positions = call.has(PositionInput) ? call[PositionInput] : places;
  if (call.has(PositionInput) && decide_equal(total, queries)) {  // A first prompt reads only one.
    positions =
        positions_from(ops::narrow(merge_axes(positions, 0, positions->rank()), 0, 0, 1), queries);
  }
  in.queries = prepare_heads(call, in.queries, QueryNormInput, positions);
  if (!shares) in.keys = prepare_heads(call, in.keys, KeyNormInput, positions);

  Value bias = call.optional(BiasInput);
  if (bias) check_rank(bias, 4, 4);
  Value newly_evicted;
  if (slides) {  // From here on, places count from the oldest token that the cache still has.
    const int64_t window = call.integer("local_window_size", -1);
    const Value evicted = evicted_tokens(kept, past, window);
    newly_evicted = sub(evicted_tokens(add(last, 1), past, window), evicted);
    for (Value* place : {&last, &places, &kept}) *place = sub(*place, evicted);
    if (bias) bias = entries_from(bias, 3, evicted, length);
  } else if (bias && !decide_equal(bias->dim(3), length)) {
    bias = pad_or_crop(bias, Dims(4), {0, 0, 0, length - bias->dim(3)}, 0);
  }

  Values presents;
  const auto cached = [&](const Value& x, GroupedInput input, const CacheFormat& format) {
    const Value cache =
        updated_cache(has_past ? call[input] : nullptr, format.encode(x), kept, length);
    presents.push_back(slides ? entries_from(cache, kSequence, newly_evicted, past) : cache);
    return format.decode(shares ? call[input] : cache);
  };
  const Value keys = cached(in.keys, PastKeyInput, {call, "k_quant_type", KeyScaleInput, in.keys});
  const Value values =
      cached(in.values, PastValueInput, {call, "v_quant_type", ValueScaleInput, in.values});
  ops::Attention parts{in.queries, keys, values, bias};
  parts.scale = scale_attribute(call, in.queries);
  parts.softcap = call.real("softcap", 0);
  parts.has_grouped_heads = true;
  const Values results = attend_in_window(call, parts, places, last);
  const Value scores = results[1] && !slides ? ops::narrow(results[1], 3, 0, total) : nullptr;
  return {results[0], presents[0], presents[1], scores};
}

}  // namespace

OpTable group_query_attention_ops() {
  return {{"com.microsoft.GroupQueryAttention", group_query_attention,
           "Refuses float8 caches, and `qk_output` with a sliding cache"}};
}

}  // namespace weft::onnx
