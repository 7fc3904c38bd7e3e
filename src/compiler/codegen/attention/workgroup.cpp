#include "compiler/codegen/attention/workgroup.h"

#include <algorithm>
#include <limits>

#include "compiler/codegen/launch.h"
#include "compiler/codegen/tile.h"
#include "compiler/kernel/float_math.h"
#include "compiler/select/key_blocks.h"

namespace weft::codegen {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
}  // namespace

AttentionWorkgroup::AttentionWorkgroup(const Context& context, int queries, int keys, int threads)
    : context_(context),
      builder_(context.builder),
      node_(*context.anchor()),
      parts_(ops::Attention::of(node_)),
      keys_(keys),
      defers_scale_(!parts_.has_mask() && parts_.softcap == 0 && parts_.scale > 0 &&
                    parts_.result == ops::AttentionResult::Average) {
  Dims grid(node_.shape().begin(), node_.shape().end() - 1);
  grid.back() = ceil_div(grid.back(), queries);
  // Under a causal mask the last queries have the most work, so they start first. If the device
  // takes all workgroups in a few waves, those of every head do, at some cost to the cache.
  constexpr int64_t kFewWaves = 8;
  const Dim blocks = grid.back();
  const bool is_block_major =
      parts_.key_blocks && product(grid).typical() <= kFewWaves * builder_.target().compute_units;
  if (is_block_major) std::rotate(grid.begin(), grid.end() - 1, grid.end());
  grid.push_back(part_count());
  const Launch ids = launch(builder_, threads, grid);
  batch_.assign(ids.group.begin(), ids.group.end() - 1);
  part_ = ids.group.back();
  const auto own_block = is_block_major ? batch_.begin() : batch_.end() - 1;
  const Dim query_block = blocks - 1 - *own_block;
  batch_.erase(own_block);
  first_query_ = query_block * queries;
  thread_ = ids.thread;
  find_blocks(query_block);
}

Dim AttentionWorkgroup::part_count() const {
  const bool is_split = parts_.result == ops::AttentionResult::Parts;
  return is_split ? node_.dim(-1) / (parts_.values->dim(-1) + kLanes) : 1;
}

void AttentionWorkgroup::find_blocks(const Dim& query_block) {
  const Dim& length = parts_.keys->dim(-2);
  const Dim blocks = block_count_ = ceil_div(length, keys_);
  first_masked_block_ = parts_.has_mask() ? 0 : length / keys_;
  if (!parts_.key_blocks) return;
  const auto column = [&](selection::KeyBlockColumn which) {
    const Dims at = with_matrix(batch_, query_block, int{which});
    return context_.reader.read(parts_.key_blocks, at).value;
  };
  const auto bind = [&](const Expr& number) {
    return builder_.bind(bitcast(number, Base::U32), blocks + 1);
  };
  first_block_ = bind(column(selection::FirstNeeded));
  block_count_ = bind(max(-column(selection::MinusEnd) - column(selection::FirstNeeded), 0));
  first_masked_block_ = bind(column(selection::FirstMasked));
}

Expr AttentionWorkgroup::read(const ir::Value& matrix, const Dim& row, const Dim& column,
                              const Scalar& outside) const {
  return context_.overflow.note(
      matrix, context_.reader.read_or(matrix, with_matrix(batch_, row, column), outside).value);
}

Expr AttentionWorkgroup::read_queries(const Dim& query, const Dim& feature) const {
  return read(parts_.queries, first_query_ + query, feature);
}

Expr AttentionWorkgroup::read_keys(const Dim& key, const Dim& feature) const {
  return read(parts_.keys, key, feature);
}

Expr AttentionWorkgroup::read_values(const Dim& key, const Dim& feature) const {
  return read(parts_.values, key, feature);
}

Expr AttentionWorkgroup::read_slope_operand(size_t side, const Dim& position,
                                            const Dim& feature) const {
  return side == kLeft ? read(parts_.slopes.left, first_query_ + position, feature)
                       : read(parts_.slopes.right, position, feature);
}

Expr AttentionWorkgroup::read_mask(const ir::Value& mask, const Quad& quad,
                                   const Scalar& outside) const {
  return read(mask, builder_.clamp(first_query_ + quad.query, node_.dim(-2)),
              quad.first_key + kernel::lane(), outside);
}

Expr AttentionWorkgroup::capped(const Expr& products) const {
  const double cap = parts_.softcap;
  if (cap == 0) return defers_scale_ ? products : products * parts_.scale;
  const Element ratio{DType::F32, products * (parts_.scale / cap)};
  return compute(ir::Op::Tanh, std::array{ratio}).value * cap;
}

Expr AttentionWorkgroup::scores(const Quad& quad) const {
  // Keys past the end are kept, with a bias of minus infinity.
  const Expr bias = read_mask(parts_.bias, quad, static_cast<float>(kMinusInfinity));
  const Expr biased = bias.literal() == 0U ? capped(quad.products) : capped(quad.products) + bias;
  if (parts_.keep == ir::full_like(parts_.keep, true)) return biased;
  return select(read_mask(parts_.keep, quad, true), biased, read_mask(parts_.fill, quad));
}

std::vector<Expr> AttentionWorkgroup::scores(const Dim& block,
                                             const std::vector<Quad>& quads) const {
  const auto all = [&](bool is_masked) {
    std::vector<Expr> each;
    each.reserve(quads.size());
    for (const Quad& quad : quads) each.push_back(is_masked ? scores(quad) : capped(quad.products));
    return each;
  };
  const Expr is_plain = builder_.within(block / keys_, first_masked_block_);
  if (const auto known = is_plain.literal()) return all(*known == 0);
  const Variables chosen(builder_, all(false));
  builder_.if_then(~is_plain, [&] { chosen.set(all(true)); });
  return chosen.get();
}

Expr AttentionWorkgroup::weight(const Expr& scores, const Expr& maximum) const {
  return exp(defers_scale_ ? (scores - maximum) * parts_.scale : scores - maximum);
}

Expr AttentionWorkgroup::summed_weight(const Quad& quad, const Expr& scores,
                                       const Expr& slope_products) const {
  const Expr weights = weight(scores, read_mask(parts_.maxima, quad));
  if (!slope_products) return weights;
  Expr slopes = slope_products - read_mask(parts_.slopes.offsets, quad);
  if (parts_.softcap > 0) {
    const Expr ratio = capped(quad.products) * (1 / parts_.softcap);
    slopes = slopes * (1 - ratio * ratio);
  }
  return select(read_mask(parts_.keep, quad, false), weights * slopes, 0);
}

void AttentionWorkgroup::for_each_block(
    const std::function<void(const Dim& first_key)>& visit) const {
  const Dim blocks = ceil_div(parts_.keys->dim(-2), keys_);
  const bool is_whole = !parts_.key_blocks && part_count() == 1;
  Dim count = block_count_;
  if (part_count() != 1) {
    const Expr parts = builder_.value_of(part_count());
    count = builder_.bind((builder_.value_of(blocks - 1 - part_) + parts) / parts,
                          ceil_div(blocks, part_count()) + 1);
  }
  builder_.rolled_loop(count, [&](const Dim& step) {
    const Dim block = first_block_ + step * part_count() + part_;
    visit((is_whole ? block : builder_.bind(builder_.value_of(block), blocks)) * keys_);
  });
}

Expr AttentionWorkgroup::average(const Expr& sums, const Expr& total) const {
  const Expr is_defined = is_finite(total) & (total != 0);
  const double undefined =
      parts_.zero_undefined_rows ? 0 : std::numeric_limits<double>::quiet_NaN();
  return select(is_defined, sums * (1 / total), undefined);
}

void AttentionWorkgroup::prepare(const Dim& query, const Dim& feature_quad,
                                 const Expr& results) const {
  context_.writer.prepare_result(
      with_matrix(batch_, first_query_ + query, quad_lanes(feature_quad)),
      {node_.dtype(), results});
}

}  // namespace weft::codegen
