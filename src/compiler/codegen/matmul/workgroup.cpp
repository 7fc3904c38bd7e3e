#include "compiler/codegen/matmul/workgroup.h"

#include "base/error.h"
#include "compiler/codegen/launch.h"

namespace weft::codegen {

GemmWorkgroup::GemmWorkgroup(const Context& context, int rows, int columns, int threads)
    : context_(context), product_(*context.anchor()), extents_{rows, columns}, threads_(threads) {
  const Dims batch(product_.shape().begin(), product_.shape().end() - 2);
  const Launch ids = launch(
      context.builder, threads,
      with_matrix(batch, ceil_div(product_.dim(-2), rows), ceil_div(product_.dim(-1), columns)));
  batch_.assign(ids.group.begin(), ids.group.end() - 2);
  origin_ = {ids.group[batch_.size()] * rows, ids.group.back() * columns};
  thread_ = ids.thread;
}

bool GemmWorkgroup::is_along_depth(size_t side) const {
  return multiplies_bytes() ||
         is_read_along_depth(context_.layouts.strides(*product_.input(side)), side);
}

Expr GemmWorkgroup::read(size_t side, const Dim& across, const Dim& depth) const {
  // What is computed beyond the edge is dropped, so any row will do there, without a mask.
  Dim outer = origin_.at(side) + across;
  if (!kernel::has_lanes(outer)) {
    outer = context_.builder.clamp(outer, product_.dim(side == kLeft ? -2 : -1));
  }
  const Dims at =
      side == kLeft ? with_matrix(batch_, outer, depth) : with_matrix(batch_, depth, outer);
  const ir::Value& operand = product_.input(side);
  if (multiplies_bytes())
    return bitcast(context_.reader.read_or(operand, at, Scalar(0).to(DType::I32)).value, Base::U32);
  return context_.overflow.note(operand, context_.reader.read_or(operand, at, 0.0F).value);
}

void GemmWorkgroup::prepare(const Dim& row, const Dim& column_quad, const Expr& sums) const {
  context_.writer.prepare_result(
      with_matrix(batch_, origin_[kLeft] + row, origin_[kRight] + quad_lanes(column_quad)),
      {product_.dtype(), sums});
}

void GemmWorkgroup::write_sum_of_slices(MemoryRef shared, int slices, int pitch) const {
  Builder& builder = context_.builder;
  const int quads = extents_[kRight] / kLanes;
  const int vectors = extents_[kLeft] * quads;
  builder.barrier();
  builder.return_if(~builder.within(thread_, vectors));
  ensure(vectors < threads_ || vectors % threads_ == 0, "threads do not share a tile evenly");
  for (int first = 0; first < vectors; first += threads_) {
    const Dim vector = (thread_ + first) % vectors;
    const Dim slot = recombine(vector / quads * pitch + vector % quads);
    Expr total;
    for (int slice = 0; slice < slices; ++slice) {
      const Expr sums =
          bitcast(builder.load(shared, slot + slice * extents_[kLeft] * pitch), base_of_sums());
      total = total ? total + sums : sums;
    }
    prepare(vector / quads, vector % quads, total);
  }
  flush();
}

}  // namespace weft::codegen
