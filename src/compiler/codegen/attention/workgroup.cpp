#include "compiler/codegen/attention/workgroup.h"

#include <limits>

#include "compiler/codegen/launch.h"
#include "compiler/kernel/float_math.h"

namespace weft::codegen {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
/// A score this low has a weight of exactly zero in a row that has seen one above kOrdinaryScore.
constexpr double kMaskedScore = -1e30;
constexpr double kOrdinaryScore = -1e29;

}  // namespace

AttentionWorkgroup::AttentionWorkgroup(const Context& context, int queries, int threads)
    : context_(context),
      builder_(context.builder),
      node_(*context.anchor()),
      parts_(ops::Attention::of(node_)) {
  Dims grid(node_.shape().begin(), node_.shape().end() - 1);
  grid.back() = ceil_div(grid.back(), queries);
  const Launch ids = launch(builder_, threads, grid);
  batch_.assign(ids.group.begin(), ids.group.end() - 1);
  // Under a causal mask the last queries have the most work, so they start first.
  first_query_ = (grid.back() - 1 - ids.group.back()) * queries;
  thread_ = ids.thread;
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

Expr AttentionWorkgroup::scores(const Dim& query, const Dim& first_key,
                                const Expr& products) const {
  const Dim row = builder_.clamp(first_query_ + query, node_.dim(-2));
  const Dim keys = first_key + kernel::lane();
  // Keys past the end are kept, with a bias of minus infinity.
  const Expr bias = read(parts_.bias, row, keys, static_cast<float>(kMinusInfinity));
  const double cap = parts_.softcap;
  const auto tanh_of = [](const Expr& x) {
    return compute(ir::Op::Tanh, std::array{Element{DType::F32, x}}).value;
  };
  const Expr biased = cap > 0 ? fma(tanh_of(products * (parts_.scale / cap)), cap, bias)
                              : fma(products, parts_.scale, bias);
  if (parts_.keep == ir::full_like(parts_.keep, true)) return biased;
  return select(read(parts_.keep, row, keys, true), biased, read(parts_.fill, row, keys));
}

Expr AttentionWorkgroup::may_attend(const Dim& query, const Dim& first_key,
                                    const Expr& row_max) const {
  constexpr kernel::Type kVector{Base::F32, kLanes};
  const Expr mask = scores(query, first_key, builder_.number(kVector, 0));
  const Expr highest_weightless =
      select(row_max > kOrdinaryScore, builder_.number(kVector, kMaskedScore), kMinusInfinity);
  return reduce_lanes(kernel::operator|, ~((mask <= highest_weightless) & ~is_nan(mask)));
}

void AttentionWorkgroup::for_each_block(int keys, const BlockSteps& steps) const {
  const Dim blocks = ceil_div(parts_.keys->dim(-2), keys);
  if ((parts_.bias->constant() && parts_.keep->constant()) || blocks == 1) {
    builder_.loop(blocks, [&](const Dim& block) {
      steps.prefetch(block * keys);
      steps.visit(block * keys);
    });
    return;
  }
  const MemoryRef last_needed = builder_.shared({Base::U32}, 1);
  builder_.if_then(builder_.within(thread_, 1),
                   [&] { builder_.store(last_needed, 0, builder_.value_of(blocks)); });
  builder_.barrier();
  builder_.loop(blocks, [&](const Dim& block) {
    const Expr number = builder_.value_of(block);
    steps.prefetch(block * keys);
    builder_.if_then(steps.needs(block * keys), [&] { builder_.store(last_needed, 0, number); });
    builder_.if_then(builder_.uniform_load(last_needed, 0) == number,
                     [&] { steps.visit(block * keys); });
  });
}

void AttentionWorkgroup::prepare(const Dim& query, const Dim& feature_quad, const Expr& sums,
                                 const Expr& total) const {
  const Expr is_defined = is_finite(total) & (total != 0);
  const double undefined =
      parts_.zero_undefined_rows ? 0 : std::numeric_limits<double>::quiet_NaN();
  context_.writer.prepare_result(
      with_matrix(batch_, first_query_ + query, quad_lanes(feature_quad)),
      {node_.dtype(), select(is_defined, sums * (1 / total), undefined)});
}

}  // namespace weft::codegen
