#include "compiler/codegen/fragment/texel.h"

#include <algorithm>

namespace weft::codegen::fragment {

Texel::Texel(const Context& context)
    : context_(context),
      output_(*context.item.outputs.front().value),
      packing_(context.layouts.packing(output_)),
      capacity_(static_cast<int>(packing_.format.words() * sizeof(uint32_t) /
                                 stored_size_of(context.layouts.stored_type(output_)) /
                                 packing_.spacing)),
      count_(ceil_div(packing_.room(output_.element_count()), capacity_ * packing_.spacing)) {
  Builder& builder = context.builder;
  const Expr thread = builder.emit({.operation = kernel::Operation::ThreadId, .type = {Base::U32}});
  builder.return_if(thread >= builder.value_of(count_));
  number_ = builder.bind(thread, count_);
}

Dims Texel::block_origin() const {
  const auto& blocks = packing_.blocks.value();
  const Dims block = unflatten(number_, packing_.block_grid(output_.element_count()));
  return {block[0], block[1] * blocks.height, block[2] * blocks.width};
}

void Texel::fill(bool vectors, const std::function<void(const Dims& at)>& compute) const {
  Builder& builder = context_.builder;
  const schedule::Item& item = context_.item;
  const ir::Node& subject = item.anchors.empty() ? output_ : *item.anchors.front();
  const std::vector<int> order = context_.layouts.axis_order(subject);
  const auto write = [&](const Dim& index, const Dim& position) {
    const Dims at =
        pick(unflatten(index, pick(subject.shape(), order)), inverse_permutation(order));
    compute(at);
    context_.writer.write_in_texel(at, position);
  };

  if (const auto& blocks = packing_.blocks) {
    const Dims origin = block_origin();
    for (int i = 0; i < blocks->height; ++i) {
      const Dim row = builder.clamp(origin[1] + i, blocks->rows);
      write(row * blocks->columns + origin[2] + kernel::lane(), quad_lanes(i));
    }
    return;
  }
  const Dim total = subject.element_count();
  const int lanes =
      vectors && !item.computes_doubles() && capacity_ >= kLanes && total.divisible_by(kLanes)
          ? kLanes
          : 1;
  const auto spread = [&](const Dim& part) { return lanes > 1 ? quad_lanes(part) : part; };
  builder.loop(std::min<int64_t>(capacity_, total.bounds().max) / lanes, [&](const Dim& step) {
    // The last texel repeats the last element.
    const Dim part = builder.clamp(number_ * (capacity_ / lanes) + step, total / lanes);
    write(spread(part), spread(step) * packing_.spacing);
  });
}

void Texel::set_launch() const {
  Builder& builder = context_.builder;
  const double affordable =
      static_cast<double>(builder.target().max_submitted_work) / builder.work();
  const auto per_draw = static_cast<int64_t>(std::clamp<double>(affordable, 1, INT32_MAX));
  const Dim draws = ceil_div(count_, per_draw);
  builder.set_launch(1, {ceil_div(count_, max(draws, 1)), draws, 1});
}

}  // namespace weft::codegen::fragment
