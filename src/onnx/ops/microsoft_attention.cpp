// ONNX Runtime's Attention, MultiHeadAttention and RotaryEmbedding.
#include <cfloat>

#include "base/text.h"
#include "graph/ops/update.h"
#include "onnx/ops/heads.h"

namespace weft::onnx {
namespace {

/// Splits the last axis of `x` into queries, keys and values.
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

/// The keys that a padding mask leaves visible. The mask has a flag for each key, or for each query
/// and key. Or it lists where each sequence ends, optionally followed by where each starts or by
/// the 2 * batch + 2 offsets of packed sequences, which add no information.
Value unpadded_keys(const Value& mask, const Dim& batch, const Dim& keys) {
  check_rank(mask, 1, 3);
  if (mask->rank() == 3) return ops::unsqueeze(ops::less(0, mask), kHeads);
  if (mask->rank() == 2) return ops::unsqueeze(ops::unsqueeze(ops::less(0, mask), 1), 1);
  const Value key = iota_along(keys, 3, 4);
  const auto bound = [&](const Dim& at) {
    return along_axis(ops::narrow(mask, 0, at, batch), 0, 4);
  };
  if (decide_equal(mask->dim(0), batch) || decide_equal(mask->dim(0), batch * 3 + 2)) {
    return ops::less(key, bound(0));
  }
  if (!decide_equal(mask->dim(0), batch * 2)) {
    fail(ErrorKind::Unsupported, "the mask {} is not supported for a batch of {}",
         ir::type_of(mask), batch.to_string());
  }
  return both(ops::less(key, bound(0)), ops::less_equal(bound(batch), key));
}

/// What Attention and MultiHeadAttention share. Padding lowers scores by a finite amount, so a row
/// in which every key is padding still has a result. `mask` and `bias` may be null.
ops::Attention with_padding(Call& call, const Projections& in, const Dim& past, const Value& mask,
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
  parts.scale = scale_attribute(call, in.queries);
  return parts;
}

Values projected_attention(Call& call) {
  call.refuse_inputs(6);
  for (const std::string_view name : {"do_rotary", "past_present_share_buffer"}) {
    if (call.flag(name)) fail(ErrorKind::Unsupported, "{} is not supported", name);
  }
  call.ignore({"rotary_embedding_dim"});
  const int64_t heads = call.positive("num_heads");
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
    const Value past = call.has(4) ? entry(call[4], 0, half) : nullptr;
    return with_past(past, split_heads(x, heads));
  };
  const Projections in{split_heads(flat.queries, heads), cached(0, flat.keys),
                       cached(1, flat.values)};
  const Dim past = call.has(4) ? call[4]->dim(3) : 0;
  const Value y = join_heads(
      call, ops::attention(with_padding(call, in, past, call.optional(3), call.optional(5))));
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
  check_shape("the packed input", packed,
              {packed->dim(0), packed->dim(1), call.positive("num_heads"), count, packed->dim(4)});
  const auto part = [&](int i) { return merge_axes(entry(packed, 3, i), 2, 4); };
  return {call.has(1) ? call[0] : part(0), part(count - 2), part(count - 1)};
}

/// In a beam search, each cached token of a beam lies in the cache of the beam that `origins`
/// [batch, beams, tokens] names.
Value follow_beams(const Value& past, const Value& origins) {
  check_rank(origins, 3, 3);
  check_fits("the past", past->dim(kSequence), origins->dim(2));
  const Value beams = split_axis(past, 0, extents(origins, 0, 2));
  const Value named =
      split_axis(ops::narrow(origins, 2, 0, past->dim(kSequence)), 2, {1, past->dim(kSequence), 1});
  return merge_axes(gather_elements(beams, ops::broadcast_to(named, beams->shape()), 1), 0, 2);
}

Values multi_head_attention(Call& call) {
  const Projections given = separate_projections(call);
  check_rank(given.queries, 3, 3);
  const int64_t heads = call.positive("num_heads");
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
  // `past_sequence_length` makes the caches fixed-size buffers, and gives the length in use.
  call.accept_inputs(10);
  const bool has_buffers = call.has(6) && call.has(8);
  if (call.has(6)) check_rank(call[6], 4, 4);
  const Dim past = has_buffers   ? call.read(call[8]).dim()
                   : call.has(6) ? call[6]->dim(kSequence)
                                 : 0;
  Values presents;
  const auto cached = [&](int input, const Value& x) {
    if (!has_buffers) return presents.emplace_back(with_past(call.optional(input), x));
    check_rank(call[input], 4, 4);
    if (decide_less(past, 0)) fail(ErrorKind::InvalidArgument, "past_sequence_length is negative");
    check_fits("the sequence", past + x->dim(kSequence), call[input]->dim(kSequence));
    presents.push_back(ops::update(call[input], x, ir::full({}, past, DType::I32), kSequence,
                                   ops::UpdateMode::Copy));
    const Value used = ops::narrow(call[input], kSequence, 0, past);
    return with_past(call.has(9) ? follow_beams(used, call[9]) : used, x);
  };
  const Projections in{prepared(given.queries, biases.queries),
                       cached(6, prepared(given.keys, biases.keys)),
                       cached(7, prepared(given.values, biases.values))};
  const ops::Attention parts = with_padding(call, in, past, call.optional(4), call.optional(5));
  // ONNX Runtime hides later tokens by the lowest finite number.
  const Value scores = maximum(ops::attention_scores(parts).masked, -FLT_MAX);
  return {join_heads(call, ops::attention(parts)), presents[0], presents[1],
          ir::cast(scores, in.queries->dtype())};
}

/// The operands of RotaryEmbedding and MRotaryEmbedding.
struct RotaryOperands {
  Value heads;
  Value cosines;  // A row for each position.
  Value sines;
};

RotaryOperands rotary_operands(Call& call) {
  call.ignore({"is_packed_batching"});  // It does not change ONNX Runtime's result.
  check_rank(call[0], 3, 4);
  check_rank(call[2], 2, 2);
  const Dim& width = call[2]->dim(1);
  const int64_t stated = call.integer("rotary_embedding_dim", 0);
  const int64_t heads = call.integer("num_heads", 0);
  const Value x =
      call[0]->rank() == 4
          ? call[0]
          : split_heads(call[0], heads != 0 ? Dim(heads) : call[0]->dim(2) / max(width * 2, 1));
  const Dim rotated = stated != 0 ? Dim(stated) : x->dim(3);
  if (!decide_equal(width * 2, rotated) &&
      (!decide_equal(width * 2, x->dim(3)) || stated < 0 || decide_less(width * 2, rotated))) {
    fail(ErrorKind::InvalidArgument, "the cosines {} do not fit {} rotated features",
         ir::type_of(call[2]), rotated.to_string());
  }
  // A table may be as wide as half a head. ONNX Runtime still takes its rows to be as long as they
  // need to be, and to follow each other with no gap.
  const auto table = [&](int input) {
    check_shape("each table", call[input], call[2]->shape());
    const Dims shape{call[input]->dim(0), rotated / 2};
    return ir::reshape(ops::narrow(merge_axes(call[input], 0, 2), 0, 0, product(shape)), shape);
  };
  return {x, table(2), table(3)};
}

Value rotary_embedding_by_position(Call& call) {
  call.ignore({"scale"});  // Nor does this.
  const auto [x, cosines, sines] = rotary_operands(call);
  const Value positions =
      call[1]->rank() < 2 ? positions_from(call[1], x->dim(kSequence)) : call[1];
  return join_heads(call, rotate_at(x, positions, cosines, sines, call.flag("interleaved")));
}

/// A token has three positions: in time, height and width. Each pair of features follows one.
Value multimodal_rotary_embedding(Call& call) {
  const auto [x, cosines, sines] = rotary_operands(call);
  check_shape("position_ids", call[1], {3, x->dim(0), x->dim(kSequence)});
  const Dim& pairs = cosines->dim(1);
  const std::vector<int64_t> sections = call.integers("mrope_section");
  const int64_t layout = call.integer("mrope_layout", 0);
  const auto fits = [&](int64_t size) { return size >= 0 && !decide_less(pairs, size); };
  if (sections.size() != 3 || !std::ranges::all_of(sections, fits) ||
      !decide_equal(sections[0] + sections[1] + sections[2], pairs)) {
    fail(ErrorKind::InvalidArgument, "mrope_section {} is not three parts of {} pairs",
         list_of(sections), pairs.to_string());
  }
  if (layout != 0 && layout != 1)
    fail(ErrorKind::InvalidArgument, "there is no mrope_layout {}", layout);
  const Value pair = ir::iota({pairs}, 0, DType::I32);
  const auto follows = [&](int stream) {
    if (layout == 0)
      return ops::less_equal(stream == 1 ? sections[0] : sections[0] + sections[1], pair);
    return both(ops::equal(ops::apply(Op::Rem, {pair, 3}), stream),
                ops::less(pair, 3 * sections[stream]));
  };
  const auto mixed = [&](const Value& table) {
    const auto rows = [&](int stream) { return ir::gather(table, entry(call[1], 0, stream), 0); };
    return mul(where(follows(2), rows(2), where(follows(1), rows(1), rows(0))),
               call.real("scale", 1));
  };
  return join_heads(call,
                    rotate(x, 2 * pairs, mixed(cosines), mixed(sines), call.flag("interleaved")));
}

}  // namespace

OpTable microsoft_attention_ops() {
  return {
      {"com.microsoft.Attention", rare(projected_attention),
       "Refuses `do_rotary`, a shared cache buffer and masks of four axes, as ONNX Runtime's CPU "
       "kernel does"},
      {"com.microsoft.MRotaryEmbedding", rare(multimodal_rotary_embedding)},
      {"com.microsoft.MultiHeadAttention", multi_head_attention,
       "`past_sequence_length` is read back"},
      {"com.microsoft.RotaryEmbedding", rotary_embedding_by_position},
  };
}

}  // namespace weft::onnx
