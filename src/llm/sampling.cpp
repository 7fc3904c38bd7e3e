#include "llm/sampling.h"

#include <cmath>
#include <cstddef>

#include "graph/ops/functions.h"
#include "graph/ops/random.h"
#include "graph/ops/rearrange.h"
#include "graph/ops/search.h"
#include "graph/ops/sort.h"

namespace weft::llm {

using namespace ops;  // NOLINT(google-build-using-namespace)

namespace {

/// The member of SamplingRow at this offset, as [rows, 1].
Value field(const Value& rows, size_t offset, DType dtype = DType::F32) {
  return ir::bitcast(narrow(rows, 1, static_cast<int64_t>(offset / sizeof(int32_t)), 1), dtype);
}

/// Cuts the last axis into parts, so that a reduction of one row can fill the device.
Value in_parts(const Value& x, const Scalar& fill) {
  constexpr int64_t kPart = 2048;
  const Dim parts = ceil_div(x->dim(-1), kPart);
  const Dim length = ceil_div(x->dim(-1), parts * 4) * 4;
  return split_axis(pad_to(x, -1, parts * length, fill), x->rank() - 1, {parts, length});
}

Value reduce_rows(Op combiner, const Value& x) {
  const Value parts = in_parts(x, ir::identity_of(combiner, x->dtype()));
  return reduce(combiner, ir::materialise(reduce(combiner, parts, {-1}, false)), {-1}, true);
}

/// The logits less their maximum, over the temperature if that is not zero.
Value tempered(const Value& logits, const Value& rows) {
  const Value temperature = field(rows, offsetof(SamplingRow, temperature));
  return div(sub(logits, reduce_rows(Op::Max, logits)),
             where(less(0, temperature), temperature, 1));
}

constexpr int kDigitBits = 6;
constexpr int kKeyBits = 4 * kDigitBits;

/// The highest threshold at which the `weights` of the keys that reach it add up to `goal`, or else
/// zero. Each pass finds one digit.
Value highest_threshold(const Value& keys, const Value& weights, const Value& goal) {
  Value found = ir::full({keys->dim(0), 1}, 0);
  for (int shift = kKeyBits - kDigitBits; shift >= 0; shift -= kDigitBits) {
    const Value tried = add(found, mul(ir::iota({1 << kDigitBits}, 0, DType::I32), 1 << shift));
    const Value reaching =
        where(less_equal(unsqueeze(tried, 2), unsqueeze(keys, 1)), unsqueeze(weights, 1), 0);
    const Value is_enough = less_equal(goal, merge_axes(reduce_rows(Op::Add, reaching), 1, 3));
    found = ir::materialise(reduce(Op::Max, where(is_enough, tried, found), {1}, true));
  }
  return found;
}

}  // namespace

Value slots_of(const Value& rows) {
  return entry(rows, 1, offsetof(SamplingRow, slot) / sizeof(int32_t));
}

Value penalise(const Value& logits, const Value& rows, const Value& counts) {
  const Value own = ir::gather_unchecked(counts, slots_of(rows));
  const Value repetition = field(rows, offsetof(SamplingRow, repetition_penalty));
  const Value repeated = where(less(0, logits), div(logits, repetition), mul(logits, repetition));
  const Value generated = unary(Op::Floor, own);
  return sub(where(less(0, own), repeated, logits),
             add(mul(generated, field(rows, offsetof(SamplingRow, frequency_penalty))),
                 mul(minimum(generated, 1), field(rows, offsetof(SamplingRow, presence_penalty)))));
}

Value truncate(const Value& logits, const Value& rows) {
  // Keys are even steps between the highest logit and the lowest that can matter.
  constexpr double kNegligible = -32;
  constexpr double kLargestKey = (1 << kKeyBits) - 1;
  const Value z = ir::materialise(tempered(logits, rows));
  const Value lowest = clip(reduce_rows(Op::Min, z), kNegligible, -1e-30);
  const Value keys = ir::materialise(
      ir::cast(clip(mul(sub(1, div(z, lowest)), kLargestKey), 0, kLargestKey), DType::I32));
  const Value by_count =
      highest_threshold(keys, ir::full_like(z, 1), field(rows, offsetof(SamplingRow, top_k)));
  const Value masses = ir::materialise(where(less(keys, by_count), 0, exp(z)));
  const Value top_p = field(rows, offsetof(SamplingRow, top_p));
  const Value by_mass = highest_threshold(keys, masses, mul(top_p, reduce_rows(Op::Add, masses)));
  const Value threshold = where(less(top_p, 1), maximum(by_mass, by_count), by_count);
  return where(ops::apply(Op::And, {less(keys, threshold), equal(z, z)}), -INFINITY, logits);
}

Value perturb(const Value& logits, const Value& rows) {
  const auto word = [&](size_t offset) { return field(rows, offset, DType::U32); };
  const size_t seed = offsetof(SamplingRow, seed);
  const Value bits =
      threefry({word(seed), word(seed + sizeof(uint32_t))},
               {ir::iota(logits->shape(), 1, DType::U32), word(offsetof(SamplingRow, draw))})[0];
  // The uniform number is finest near zero, which gives the largest noise.
  const Value uniform = minimum(mul(add(ir::cast(bits, DType::F32), 0.5), 0x1p-32), 1 - 0x1p-24);
  const Value exponential = unary(Op::Neg, log_of_one_plus(unary(Op::Neg, uniform)));
  const Value z = tempered(logits, rows);
  const Value is_greedy = equal(field(rows, offsetof(SamplingRow, temperature)), 0);
  const Value noisy = sub(z, where(is_greedy, 0, unary(Op::Log, exponential)));
  return where(less(z, unary(Op::Log, field(rows, offsetof(SamplingRow, min_p)))), -INFINITY,
               noisy);
}

Value most_likely(const Value& logits) {
  const auto best_of = [](const Value& scores, const Value& tokens) {
    const Value highest = reduce(Op::Max, scores, {-1}, true);
    const Value first =
        reduce(Op::Min, where(equal(scores, highest), tokens, INT32_MAX), {-1}, false);
    return std::array{ir::reshape(highest, first->shape()), first};
  };
  const Value parts = in_parts(logits, -INFINITY);
  const auto [scores, tokens] = best_of(
      parts,
      ir::reshape(ir::iota({parts->dim(1) * parts->dim(2)}, 0, DType::I32), extents(parts, 1)));
  const auto [highest, token] = best_of(scores, tokens);
  const Value is_finite =
      ops::apply(Op::And, {less(unary(Op::Abs, highest), INFINITY), less(token, INT32_MAX)});
  return where(is_finite, token, -1);
}

Values log_probabilities(const Value& logits, const Value& tokens) {
  const Value shifted = sub(logits, reduce_rows(Op::Max, logits));
  const Value all =
      ir::materialise(sub(shifted, unary(Op::Log, reduce_rows(Op::Add, exp(shifted)))));
  const auto [best, positions] =
      sort(all, 1, SortOrder::Descending, min(all->dim(1), kMaxTopLogprobs));
  return {look_up_in_rows(all, unsqueeze(maximum(tokens, 0), 1)), ir::cast(positions, DType::I32),
          best};
}

}  // namespace weft::llm
