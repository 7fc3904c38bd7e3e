#include "graph/ops/attention.h"

#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "graph/ops/composites.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

constexpr int kHeadAxis = -3;
constexpr int kStatistics = 4;

void check_head_groups(const Value& x, const Value& queries) {
  if (x->rank() < 3 || queries->rank() < 3 || decide_equal(x->dim(kHeadAxis), 0) ||
      !decide_equal(queries->dim(kHeadAxis) % x->dim(kHeadAxis), 0)) {
    fail(ErrorKind::InvalidArgument, "the heads of {} do not divide those of {}", ir::type_of(x),
         ir::type_of(queries));
  }
}

}  // namespace

std::string describe(const AttentionParameters& parameters) {
  constexpr std::array kResults{"", " parts", " statistics", " weighted sum", " slope sum"};
  return fmt::format("scale={}{}{}{}", parameters.scale,
                     kResults.at(static_cast<size_t>(parameters.result)),
                     parameters.softcap > 0 ? fmt::format(" softcap={}", parameters.softcap) : "",
                     parameters.zero_undefined_rows ? " zero undefined rows" : "");
}

Attention Attention::of(const ir::Node& node) {
  const Values& in = node.inputs();
  const auto& [scale, softcap, zero_undefined_rows, result, has_key_blocks, dealt_keys] =
      node.property<AttentionParameters>();
  const bool is_grouped = node.rank() >= 3 && (in[1]->dim(kHeadAxis) != node.dim(kHeadAxis) ||
                                               in[2]->dim(kHeadAxis) != node.dim(kHeadAxis));
  Attention parts{
      in[0],      in[1], in[2], in[3], in[4], in[5], scale, softcap, zero_undefined_rows,
      is_grouped, result};
  if (result >= AttentionResult::WeightedSum) parts.maxima = in[6];
  if (result == AttentionResult::SlopeSum) parts.slopes = {in[7], in[8], in[9]};
  if (has_key_blocks) parts.key_blocks = in.back();
  return parts;
}

bool Attention::has_mask() const {
  return bias != ir::full_like(bias, 0) || keep != ir::full_like(keep, true);
}

Value attention(const Attention& parts) {
  const Value& q = parts.queries;
  const Value& k = parts.keys;
  const Value& v = parts.values;
  const DType dtype = q->dtype();
  if (q->rank() < 2 || k->rank() < 2 || v->rank() < 2 || k->dtype() != dtype ||
      v->dtype() != dtype || !decide_equal(q->dim(-1), k->dim(-1)) ||
      !decide_equal(k->dim(-2), v->dim(-2))) {
    fail(ErrorKind::InvalidArgument, "attention: queries {}, keys {} and values {} do not fit",
         ir::type_of(q), ir::type_of(k), ir::type_of(v));
  }
  ir::check_domain(Op::Attention, q);

  Dims batch;
  for (const Value& x : {q, k, v}) {
    Dims own(x->shape().begin(), x->shape().end() - 2);
    if (parts.has_grouped_heads && x != q) {
      check_head_groups(x, q);
      own.back() = 1;
    }
    batch = broadcast_shapes("attention", batch, own);
  }
  const auto matrix = [&](const Value& x) {
    Dims own = batch;
    if (parts.has_grouped_heads) own.back() = x->dim(kHeadAxis);
    return broadcast_to(x, with_matrix(own, x->dim(-2), x->dim(-1)));
  };
  const auto mask = [&](const Value& x, const Scalar& absent) {
    if (x && x->dtype() != absent.dtype()) {
      fail(ErrorKind::InvalidArgument, "attention: expected a {} mask, but got {}",
           name_of(absent.dtype()), ir::type_of(x));
    }
    return broadcast_to(x ? x : ir::full({}, absent), with_matrix(batch, q->dim(-2), k->dim(-2)));
  };
  const Scalar zero = Scalar(0).to(dtype);
  Values inputs{matrix(q),
                matrix(k),
                matrix(v),
                mask(parts.bias, zero),
                mask(parts.keep, true),
                mask(parts.fill, Scalar::lowest(dtype))};
  if (parts.maxima) inputs.push_back(mask(parts.maxima, zero));
  if (const auto& [left, right, offsets] = parts.slopes; left) {
    inputs.insert(inputs.end(), {matrix(left), matrix(right), mask(offsets, zero)});
  }
  if (parts.key_blocks) inputs.push_back(parts.key_blocks);
  const AttentionParameters parameters{parts.scale, std::max(parts.softcap, 0.0),
                                       parts.zero_undefined_rows, parts.result,
                                       parts.key_blocks != nullptr};
  return ir::Node::make(Op::Attention, dtype, with_matrix(batch, q->dim(-2), v->dim(-1)),
                        std::move(inputs), {.property = ir::Property::of(parameters)});
}

Value attention_in_parts(Attention parts, const Dim& count, int dealt_keys) {
  for (Value* x : {&parts.queries, &parts.keys, &parts.values, &parts.bias, &parts.fill}) {
    *x = widened(*x);
  }
  const Value whole = attention(parts);
  AttentionParameters parameters = whole->property<AttentionParameters>();
  parameters.result = AttentionResult::Parts;
  parameters.dealt_keys = dealt_keys;
  Dims shape = whole->shape();
  shape.back() = count * (shape.back() + kStatistics);
  return ir::Node::make(Op::Attention, DType::F32, shape, whole->inputs(),
                        {.property = ir::Property::of(parameters)});
}

Value merge_attention_parts(const Value& split) {
  const Dim& width = split->input(2)->dim(-1);
  const Dim stride = width + kStatistics;
  const Value parts = split_axis(split, split->rank() - 1, {split->dim(-1) / stride, stride});
  // With a static number of parts, each gets a thread of its own.
  const auto columns = [&](const Dim& first, const Dim& count, float absent) {
    return pad_to(narrow(parts, -1, first, count), -2, parts->dim(-2).bounds().max, absent);
  };
  const Value sums = columns(0, width, 0);
  // Every column works out the statistics for itself, so that the three reductions are one kernel.
  const Value maxima = broadcast_to(columns(width, 1, -FLT_MAX), sums->shape());
  const Value totals = broadcast_to(columns(width + 1, 1, 0), sums->shape());
  const Value shares = exp(sub(maxima, reduce(Op::Max, maxima, {-2}, true)));
  const Value total = reduce(Op::Add, mul(shares, totals), {-2}, true);
  const Value average = div(reduce(Op::Add, mul(shares, sums), {-2}, true), total);
  const float undefined = split->property<AttentionParameters>().zero_undefined_rows ? 0 : NAN;
  return entry(where(less(0, total), average, undefined), split->rank() - 1, 0);
}

Value decompose_attention_parts(const ir::Node& split) {
  const Attention parts = Attention::of(split);
  const int dealt = split.property<AttentionParameters>().dealt_keys;
  const int last = split.rank() - 1;
  const Dim stride = parts.values->dim(-1) + kStatistics;
  const Dim count = split.dim(-1) / stride;
  const Dim rounds = ceil_div(parts.keys->dim(-2), count * dealt);
  // Both become [batch..., queries, rounds, parts, dealt keys, features].
  const auto deal = [&](const Value& x, float fill) {
    return split_axis(pad_to(x, last, rounds * count * dealt, fill), last, {rounds, count, dealt});
  };
  const Value scores = deal(unsqueeze(attention_scores(parts).masked, -1), -INFINITY);
  const Value values = deal(unsqueeze(parts.values, -3), 0);
  const std::vector<int> own_keys{last, last + 2};
  const Value highest = maximum(reduce(Op::Max, scores, own_keys, true), -FLT_MAX);
  const Value weights = exp(sub(scores, highest));
  const Value rows = ir::concat({reduce(Op::Add, mul(weights, values), own_keys, true), highest,
                                 reduce(Op::Add, weights, own_keys, true)},
                                last + 3);
  return ir::reshape(pad_to(rows, -1, stride, 0.0F), split.shape());
}

Value attention_with_packed_heads(Attention parts) {
  const Dims shape = with_matrix(extents(parts.queries, 0, parts.queries->rank() - 2),
                                 parts.queries->dim(-2), parts.values->dim(-1));
  const Dim rows = parts.queries->dim(kHeadAxis) / parts.keys->dim(kHeadAxis) * shape.rbegin()[1];
  const Dims batch = extents(parts.keys, 0, parts.keys->rank() - 2);
  for (Value* x : {&parts.queries, &parts.bias, &parts.keep, &parts.fill}) {
    *x = ir::reshape(*x, with_matrix(batch, rows, (*x)->dim(-1)));
  }
  parts.has_grouped_heads = false;
  return ir::reshape(attention(parts), shape);
}

Value repeat_heads(const Value& x, const Value& queries) {
  check_head_groups(x, queries);
  return repeat_each(x, x->rank() + kHeadAxis, queries->dim(kHeadAxis) / x->dim(kHeadAxis));
}

Attention with_repeated_heads(Attention parts) {
  if (!std::exchange(parts.has_grouped_heads, false)) return parts;
  parts.keys = repeat_heads(parts.keys, parts.queries);
  parts.values = repeat_heads(parts.values, parts.queries);
  return parts;
}

AttentionScores attention_scores(const Attention& parts) {
  const Value keys = widened(with_repeated_heads(parts).keys);
  const Value scaled = mul(matmul(widened(parts.queries), swap_axes(keys, -1, -2)), parts.scale);
  const double cap = parts.softcap;
  const Value ratio = cap > 0 ? unary(Op::Tanh, div(scaled, cap)) : nullptr;
  const Value capped = ratio ? mul(ratio, cap) : scaled;
  Value masked = parts.bias ? add(capped, widened(parts.bias)) : capped;
  if (parts.keep) {
    masked =
        where(parts.keep, masked,
              parts.fill ? widened(parts.fill) : ir::full({}, Scalar::lowest(masked->dtype())));
  }
  const Value weights = softmax(masked, {-1});
  return {scaled, capped, masked,
          parts.zero_undefined_rows ? where(unary(Op::IsNan, weights), 0, weights) : weights,
          ratio ? sub(1, mul(ratio, ratio)) : nullptr};
}

Value decompose_attention(const Attention& parts, std::optional<DType> weight_type) {
  const Value values = with_repeated_heads(parts).values;
  const AttentionScores scores = attention_scores(parts);
  Value weights = scores.weights;
  // Only gradients ask for the other results.
  if (!kIsBrowser && parts.result == AttentionResult::Statistics) {
    const Value highest = maximum(reduce(Op::Max, scores.masked, {-1}, true), -FLT_MAX);
    const Value total = reduce(Op::Add, exp(sub(scores.masked, highest)), {-1}, true);
    return pad_to(ir::concat({highest, total}, total->rank() - 1), -1, values->dim(-1), 0.0F);
  }
  if (!kIsBrowser && parts.maxima) weights = exp(sub(scores.masked, parts.maxima));
  if (const auto& [left, right, offsets] = parts.slopes; !kIsBrowser && left) {
    weights = mul(weights, sub(matmul(left, swap_axes(right, -1, -2)), offsets));
    weights = where(parts.keep, scores.through_cap(weights), 0);
  }
  if (weight_type) weights = widened(ir::cast(weights, *weight_type));
  return ir::cast(matmul(weights, widened(values)), values->dtype());
}

Value causal_mask(const Dim& queries, const Dim& keys, const Dim& offset) {
  const Dims shape{queries, keys};
  return less_equal(ir::iota(shape, 1, DType::I64),
                    add(ir::iota(shape, 0, DType::I64), ir::full(shape, offset, DType::I64)));
}

}  // namespace weft::ops
