// ONNX Runtime's attention ops.
#include "onnx/ops/heads.h"
#include "ops/scatter.h"
#include "ops/update.h"

namespace weft::onnx {
namespace {

/// Accepts an attribute only at the value that turns it off.
void require_off(Call& call, std::string_view name, int64_t off = 0) {
  if (const int64_t value = call.integer(name, off); value != off) {
    fail(ErrorKind::Unsupported, "{} {} is not supported", name, value);
  }
}

/// 0, 1, 2... along one axis of `rank`.
Value counting(const Dim& count, int axis, int rank) {
  return along_axis(ir::iota({count}, 0, DType::I32), axis, rank);
}

struct Projections {
  Value queries;
  Value keys;
  Value values;
};

/// Cuts the last axis of `x` in three.
Projections unpack_projections(const Value& x, const Dim& queries, const Dim& keys,
                               const Dim& values) {
  check_rank(x, 1);
  if (!decide_equal(x->dim(-1), queries + keys + values)) {
    fail(ErrorKind::InvalidArgument, "{} does not hold queries, keys and values of sizes {}",
         ir::type_of(x), to_string(Dims{queries, keys, values}));
  }
  return {ops::narrow(x, -1, 0, queries), ops::narrow(x, -1, queries, keys),
          ops::narrow(x, -1, queries + keys, values)};
}

/// Here, a scale of zero stands for the usual one.
double stated_scale(Call& call, const Value& queries) {
  const double scale = call.real("scale", 0);
  return scale != 0 ? scale : usual_scale(queries);
}

/// The keys that a padding mask shows. It has a flag for each key, or for each query and key; or it
/// lists where each sequence ends, and then perhaps where each starts.
Value unpadded_keys(const Value& mask, const Dim& batch, const Dim& keys) {
  check_rank(mask, 1, 3);
  if (mask->rank() == 3) return ops::unsqueeze(ops::less(0, mask), kHeads);
  if (mask->rank() == 2) return ops::unsqueeze(ops::unsqueeze(ops::less(0, mask), 1), 1);
  const Value key = counting(keys, 3, 4);
  const auto bound = [&](const Dim& at) {
    return along_axis(ops::narrow(mask, 0, at, batch), 0, 4);
  };
  if (decide_equal(mask->dim(0), batch)) return ops::less(key, bound(0));
  if (!decide_equal(mask->dim(0), batch * 2)) {
    fail(ErrorKind::Unsupported, "the mask {} is not supported for a batch of {}",
         ir::type_of(mask), batch.to_string());
  }
  return both(ops::less(key, bound(0)), ops::less_equal(bound(batch), key));
}

/// What Attention and MultiHeadAttention share. Padding lowers scores by a finite amount, so a row
/// in which every key is padding still has a result. `mask` and `bias` may be null.
Value attend_with_padding(Call& call, const Projections& in, const Dim& past, const Value& mask,
                          const Value& bias) {
  const Dim& queries = in.queries->dim(kSequence);
  const Dim& keys = in.keys->dim(kSequence);
  const Scalar penalty = Scalar(call.real("mask_filter_value", -10000)).to(in.queries->dtype());
  ops::Attention parts{in.queries, in.keys, in.values, bias};
  if (mask) {
    const Value lowered =
        where(unpadded_keys(mask, in.queries->dim(0), keys), 0, ir::full({}, penalty));
    parts.bias = bias ? add(bias, lowered) : lowered;
  }
  if (call.flag("unidirectional") && !decide_equal(queries, 1)) {
    parts.keep = ops::causal_mask(queries, keys, past);
  }
  parts.scale = stated_scale(call, in.queries);
  return join_heads(call, ops::attention(parts));
}

Values projected_attention(Call& call) {
  call.refuse_inputs(6);
  require_off(call, "do_rotary");
  require_off(call, "past_present_share_buffer");
  call.ignore({"rotary_embedding_dim"});
  const int64_t heads = head_count(call, "num_heads");
  const Value packed = plus_optional(ops::matmul(call[0], call[1]), call, 2);
  check_rank(packed, 3, 3);
  Dims sizes = to_dims(call.integers("qkv_hidden_sizes"));
  if (sizes.empty()) sizes = Dims(3, packed->dim(2) / 3);
  check_count("qkv_hidden_sizes", sizes.size(), 3);
  const Projections flat = unpack_projections(packed, sizes[0], sizes[1], sizes[2]);

  // The past and the present are keys and values, stacked.
  if (call.has(4)) {
    check_rank(call[4], 5, 5);
    check_shape("past", call[4], joined({2}, extents(call[4], 1)));
  }
  const auto cached = [&](int half, const Value& x) {
    const Value past = call.has(4) ? ops::squeeze(ops::narrow(call[4], 0, half, 1), {0}) : nullptr;
    return with_past(past, split_heads(x, heads));
  };
  const Projections in{split_heads(flat.queries, heads), cached(0, flat.keys),
                       cached(1, flat.values)};
  const Value y = attend_with_padding(call, in, call.has(4) ? call[4]->dim(3) : 0, call.optional(3),
                                      call.optional(5));
  if (!call.wants_output(1)) return {y};
  return {y, ir::concat({ops::unsqueeze(in.keys, 0), ops::unsqueeze(in.values, 0)}, 0)};
}

/// MultiHeadAttention may take its last two or three projections as [batch, tokens, heads, 2 or 3,
/// features].
Projections separate_projections(Call& call) {
  if (call.has(2)) return {call[0], call[1], call[2]};
  const Value& packed = call[call.has(1) ? 1 : 0];
  const int count = call.has(1) ? 2 : 3;
  check_rank(packed, 5, 5);
  check_shape(
      "the packed input", packed,
      {packed->dim(0), packed->dim(1), head_count(call, "num_heads"), count, packed->dim(4)});
  const auto part = [&](int i) { return merge_axes(entry(packed, 3, i), 2, 4); };
  return {call.has(1) ? call[0] : part(0), part(count - 2), part(count - 1)};
}

Values multi_head_attention(Call& call) {
  call.refuse_inputs(8);
  const Projections given = separate_projections(call);
  check_rank(given.queries, 3, 3);
  const int64_t heads = head_count(call, "num_heads");
  const auto width = [&](const Value& x) {
    check_rank(x, 3, 4);
    return x->rank() == 4 ? x->dim(3) * heads : x->dim(2);
  };
  const Projections biases = call.has(3)
                                 ? unpack_projections(call[3], width(given.queries),
                                                      width(given.keys), width(given.values))
                                 : Projections();
  // Keys and values that come split into heads are from a cache, and have their bias already.
  const auto prepared = [&](const Value& x, const Value& bias) {
    return x->rank() == 4 ? x : split_heads(bias ? add(x, bias) : x, heads);
  };
  const Projections in{prepared(given.queries, biases.queries),
                       with_past(call.optional(6), prepared(given.keys, biases.keys)),
                       with_past(call.optional(7), prepared(given.values, biases.values))};
  const Dim past = call.has(6) ? call[6]->dim(kSequence) : 0;
  return {attend_with_padding(call, in, past, call.optional(4), call.optional(5)), in.keys,
          in.values};
}

/// Rotates by the rows at `positions` of the two inputs from `tables` on: cosines, then sines.
Value rotate_at(Call& call, const Value& x, const Value& positions, int tables, bool interleaved) {
  check_rank(call[tables], 2, 2);
  return rotate(x, call[tables]->dim(1) * 2, ir::gather(call[tables], positions, 0),
                ir::gather(call[tables + 1], positions, 0), interleaved);
}

/// The positions of `count` tokens in a row, as [1, count].
Value positions_from(const Value& first, const Dim& count) {
  return add(ir::reshape(first, {}), ir::iota({1, count}, 1, first->dtype()));
}

Value rotary_embedding_by_position(Call& call) {
  call.refuse_inputs(4);
  require_off(call, "is_packed_batching");
  if (const double scale = call.real("scale", 1); scale != 1) {
    fail(ErrorKind::Unsupported, "scale {} is not supported", scale);
  }
  check_rank(call[0], 3, 4);
  check_rank(call[2], 2, 2);
  const Dim rotated = call[2]->dim(1) * 2;
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const int64_t heads = call.integer("num_heads", 0);
  const Value x =
      call[0]->rank() == 4
          ? call[0]
          : split_heads(call[0], heads != 0 ? Dim(heads) : call[0]->dim(2) / max(rotated, 1));
  if (const Dim wanted = stated != 0 ? Dim(stated) : x->dim(3); !decide_equal(wanted, rotated)) {
    fail(ErrorKind::InvalidArgument, "the cosines {} do not fit {} rotated features",
         ir::type_of(call[2]), wanted.to_string());
  }
  const Value positions =
      call[1]->rank() < 2 ? positions_from(call[1], x->dim(kSequence)) : call[1];
  return join_heads(call, rotate_at(call, x, positions, 2, call.flag("interleaved")));
}

Projections grouped_projections(Call& call) {
  const int64_t heads = head_count(call, "num_heads");
  const int64_t shared = head_count(call, "kv_num_heads");
  if (call.has(1) || call.has(2)) {
    return {split_heads(call[0], heads), split_heads(call[1], shared),
            split_heads(call[2], shared)};
  }
  const Value all = split_heads(call[0], Dim(shared) * 2 + heads);
  return {ops::narrow(all, kHeads, 0, heads), ops::narrow(all, kHeads, heads, shared),
          ops::narrow(all, kHeads, Dim(heads) + shared, shared)};
}

/// A cache of `length` tokens. Each sequence keeps `kept` [batch, 1] tokens of `past`, which may be
/// null. Those of `x` follow, and then zeros.
Value updated_cache(const Value& past, const Value& x, const Value& kept, const Dim& length) {
  Dims shape = x->shape();
  shape[kSequence] = length;
  const Value base =
      past ? ops::pad_to(past, kSequence, length, 0) : ir::full(shape, 0, x->dtype());
  return ops::update(base, x, kept, kSequence, ops::UpdateMode::ClearRest);
}

/// Each query, at `places` [batch, queries] of the cache, sees the keys within its window, up to
/// itself and up to `last` [batch, 1].
Value attend_in_window(Call& call, ops::Attention parts, const Value& places, const Value& last) {
  const auto by_query = [](const Value& x) { return ops::unsqueeze(ops::unsqueeze(x, kHeads), 3); };
  const Value key = counting(parts.keys->dim(kSequence), 3, 4);
  const Value newest = by_query(minimum(places, last));
  const double cap = call.real("softcap", 0);
  const int64_t window = call.integer("local_window_size", -1);
  parts.keep = ops::less_equal(key, newest);
  if (window == -1) return attend(parts, cap);
  if (window < 1) fail(ErrorKind::InvalidArgument, "local_window_size {} is not positive", window);
  const Value too_old = by_query(sub(places, std::min<int64_t>(window, INT32_MAX)));
  parts.keep = both(parts.keep, ops::less(too_old, key));
  return where(ops::less(too_old, newest), attend(parts, cap), 0);  // Padding may see no key.
}

/// Each sequence of the batch has its own length, so the new tokens go to a place in the cache
/// that is known only on the device. The cache grows if `total_sequence_length` exceeds it.
Values group_query_attention(Call& call) {
  call.refuse_inputs(11);
  require_off(call, "causal", 1);
  require_off(call, "qk_output");
  require_off(call, "sliding_window_cache");
  if (call.integer("smooth_softmax", 0) > 0)
    fail(ErrorKind::Unsupported, "smooth_softmax is not supported");
  call.choice("k_quant_type", {"NONE"});
  call.choice("v_quant_type", {"NONE"});

  Projections in = grouped_projections(call);
  const Dim added = in.queries->dim(kSequence);
  if (call.has(3)) {
    check_rank(call[3], 4, 4);
    check_rank(call[4], 4, 4);
    check_shape("past_value", call[4], joined(extents(call[3], 0, 3), {call[4]->dim(3)}));
  }
  const Dim past = call.has(3) ? call[3]->dim(kSequence) : 0;
  const Dim total = call.dim(6);
  const bool appends = decide_equal(total, past + added);
  if (!decide_equal(in.keys->dim(kSequence), added) ||
      !decide_equal(in.values->dim(kSequence), added) ||
      (!appends && (decide_less(total, added) || decide_less(past + added, total)))) {
    fail(ErrorKind::InvalidArgument,
         "total_sequence_length {} does not fit a past of {}, queries {} and keys {}",
         total.to_string(), past.to_string(), ir::type_of(in.queries), ir::type_of(in.keys));
  }
  const Dim length = appends ? past + added : max(past, total);

  // A negative length must not count from the end, as an index would.
  const Value stated = ir::reshape(call[5], {in.queries->dim(0), 1});
  const Value last = ir::cast(
      ops::checked_indices(where(ops::less(stated, 0), INT32_MAX, stated), length), DType::I32);
  // A first prompt may be padded at its end, and is then shorter than the tokens that it adds.
  const Value kept = maximum(sub(last, ir::full({}, added - 1, DType::I32)), 0);
  const Value places = add(kept, counting(added, 1, 2));

  const bool interleaved = call.flag("rotary_interleaved");
  if (call.flag("do_rotary")) {
    Value positions = call.has(9) ? call[9] : places;
    if (call.has(9) && decide_equal(total, added)) {  // A first prompt reads only the first.
      positions =
          positions_from(ops::narrow(merge_axes(positions, 0, positions->rank()), 0, 0, 1), added);
    }
    in.queries = rotate_at(call, in.queries, positions, 7, interleaved);
    in.keys = rotate_at(call, in.keys, positions, 7, interleaved);
  }
  const Value keys = updated_cache(call.optional(3), in.keys, kept, length);
  const Value values = updated_cache(call.has(3) ? call[4] : nullptr, in.values, kept, length);

  ops::Attention parts{in.queries, for_each_query_head(keys, in.queries),
                       for_each_query_head(values, in.queries)};
  if (call.has(10)) {
    check_rank(call[10], 4, 4);
    parts.bias = call[10];
    if (!decide_equal(call[10]->dim(3), length)) {
      check_fits("the bias", call[10]->dim(3), length);
      parts.bias = ops::pad_to(call[10], 3, length, 0);
    }
  }
  parts.scale = stated_scale(call, in.queries);
  return {join_heads(call, attend_in_window(call, parts, places, last)), keys, values};
}

}  // namespace

OpTable microsoft_attention_ops() {
  return {
      {"com.microsoft.Attention", projected_attention,
       "Refuses `do_rotary`, a shared cache buffer, and masks of four axes or 3 × batch + 2 "
       "entries"},
      {"com.microsoft.GroupQueryAttention", group_query_attention,
       "Refuses `causal` 0, head sinks, smooth softmax, quantised or sliding caches, query and key "
       "norms, and `qk_output`"},
      {"com.microsoft.MultiHeadAttention", multi_head_attention,
       "Refuses a shared cache buffer, masks of 3 × batch + 2 entries, and the `qk` output"},
      {"com.microsoft.RotaryEmbedding", rotary_embedding_by_position,
       "Refuses packed batches, and a `scale` other than 1"},
  };
}

}  // namespace weft::onnx
