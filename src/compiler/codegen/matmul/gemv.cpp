// GEMV on a quantised matrix, for one row or a few. Each thread takes runs of four columns, and
// sums a run's levels times the vector before it applies the step and the offset.
#include "compiler/codegen/launch.h"
#include "compiler/codegen/matmul/grouped_weights.h"
#include "compiler/codegen/reduce/cluster.h"
#include "compiler/codegen/tile.h"

namespace weft::codegen {
namespace {

constexpr int kRun = selection::GemvTiling::kRun;

/// A run of four columns, which are the lanes.
std::vector<Expr> fetch_columns(const GroupedWeights& weights, const Dim& quad, const Dim& run) {
  std::array<std::vector<Expr>, kLanes> columns;
  for (int i = 0; i < kLanes; ++i) columns.at(i) = weights.fetch(quad * kLanes + i, run);
  std::vector<Expr> fetched;
  for (size_t part = 0; part < weights.fetched_size(); ++part) {
    fetched.push_back(kernel::compose_lanes([&](int i) { return columns.at(i)[part]; }));
  }
  return fetched;
}

Expr dot_run(const GroupedWeights& weights, GroupedWeights::Fetched fetched,
             const std::function<Expr(int quad)>& read_vector) {
  Expr products;
  Expr vector_sum;
  for (int i = 0; i < kRun; ++i) {
    const Expr x = read_vector(i / kLanes)[i % kLanes];
    const Expr level = weights.level(fetched, i);
    products = products ? fma(level, x, products) : level * x;
    vector_sum = vector_sum ? vector_sum + x : x;
  }
  const Expr scaled = weights.step(fetched, 0) * products;
  const Expr offset = weights.offset(fetched, 0);
  return offset ? fma(offset, -vector_sum, scaled) : scaled;
}

}  // namespace

void emit_quantised_gemv(const Context& context, const selection::GemvTiling& tiling) {
  Builder& builder = context.builder;
  const ir::Node& product = *context.anchor();
  const ir::Value& left = product.input(kLeft);
  const Dims matrices(product.shape().begin(), product.shape().end() - 2);
  const Launch ids =
      launch(builder, tiling.clusters * tiling.cluster_size,
             with_matrix(matrices, ceil_div(product.dim(-1), tiling.clusters * kLanes),
                         ceil_div(product.dim(-2), tiling.rows)));
  const Dims batch(ids.group.begin(), ids.group.end() - 2);
  const Cluster cluster(builder, ids.thread, tiling.cluster_size, tiling.clusters, false);
  const Dim quad = ids.group[batch.size()] * tiling.clusters + cluster.index();
  const Dim first_row = ids.group.back() * tiling.rows;
  const Dim runs = left->dim(-1) / kRun;
  const GroupedWeights weights(context, batch, kRun);
  builder.widen_loads();

  const Variables sums(builder, std::vector(tiling.rows, builder.number({Base::F32, kLanes}, 0)));
  builder.rolled_loop(ceil_div(runs, tiling.cluster_size), [&](const Dim& step) {
    const Dim run = step * tiling.cluster_size + cluster.member();
    const Dim start = builder.clamp(run, runs) * kRun;
    const std::vector<Expr> fetched = fetch_columns(weights, quad, run);
    for (int i = 0; i < tiling.rows; ++i) {
      const Dim row = builder.clamp(first_row + i, product.dim(-2));
      const Expr dot = dot_run(weights, fetched, [&](int own) {
        return context.reader.read(left, with_matrix(batch, row, start + quad_lanes(own))).value;
      });
      builder.assign(sums[i], builder.load(sums[i]) + select(builder.within(run, runs), dot, 0));
    }
  });
  std::vector<Element> totals;
  for (const Expr& own : sums.get())
    totals.push_back(cluster.reduce(ir::Op::Add, {DType::F32, own}, kLanes));
  builder.return_if(~builder.within(cluster.member(), 1));
  for (int i = 0; i < tiling.rows; ++i) {
    context.writer.prepare_result(with_matrix(batch, first_row + i, quad_lanes(quad)), totals[i]);
  }
  context.writer.flush();
}

}  // namespace weft::codegen
