#include "llm/step.h"

#include "graph/ops/rearrange.h"
#include "graph/ops/search.h"

namespace weft::llm {

using ir::Value;

Step::Step(const Capacity& capacity, std::span<const Dims> shapes, bool has_compute)
    : capacity_(capacity),
      mode_(has_compute ? ops::UpdateMode::InPlace : ops::UpdateMode::Copy),
      scored_(shapes[ScoredInput].at(0)) {
  const auto input = [&](StepInput which) { return ir::input(which, DType::I32, shapes[which]); };
  const Value given = input(TokensInput);
  slots_ = ops::entry(input(SequencesInput), 1, 0);
  pages_ = input(PagesInput);
  positions_ = ops::add(ops::narrow(input(SequencesInput), 1, 1, 1),
                        ir::iota(given->shape(), 1, DType::I32));
  const Value last = ops::unsqueeze(ir::gather_unchecked(input(LastTokensInput), slots_), 1);
  tokens_ = ops::where(ops::less(given, 0), last, given);
}

Value Step::next_state(DType dtype, Dims shape) const {
  return ir::input(StepInputs + std::ssize(states_), dtype, std::move(shape));
}

std::array<Value, 2> Step::cache(const Value& keys, const Value& values) {
  const Value page = ops::look_up_in_rows(pages_, ops::div(positions_, kPageTokens));
  const Value rows =
      ops::add(ops::mul(page, kPageTokens), ops::apply(ir::Op::Rem, {positions_, kPageTokens}));
  // Keys and values lie side by side, so that one kernel writes both.
  const Value patch =
      ops::merge_axes(ir::cast(ir::concat({keys, values}, 2), capacity_.cache_type), 0, 2);
  const Value before =
      next_state(patch->dtype(), {capacity_.pages * kPageTokens, patch->dim(1), patch->dim(2)});
  const Value after =
      states_.emplace_back(ops::write_rows(before, ops::merge_axes(rows, 0, 2), patch, mode_));
  const auto read = [&](int half) {
    const Dim& heads = keys->dim(2);
    const Value paged =
        ops::split_groups(ops::narrow(after, 1, heads * half, heads), 0, capacity_.pages);
    return ops::widened(
        ops::swap_axes(ops::merge_axes(ir::gather_unchecked(paged, pages_), 1, 3), 1, 2));
  };
  return {read(0), read(1)};
}

Value Step::visible_keys(int64_t window) const {
  const Value query = ir::reshape(positions_, {sequences(), 1, length(), 1});
  const Value key = ir::iota({pages_->dim(1) * kPageTokens}, 0, DType::I32);
  Value is_earlier = ops::less_equal(key, query);
  if (window == 0) return is_earlier;
  return ops::apply(ir::Op::And, {is_earlier, ops::less(ops::sub(query, window), key)});
}

Value Step::carry(const Dims& shape, const Recurrence& advance) {
  is_recurrent_ = true;
  const Value all = next_state(DType::F32, ops::joined({capacity_.slots}, shape));
  const Value is_new = ops::along_axis(ops::equal(ops::entry(positions_, 1, 0), 0), 0, all->rank());
  // Stored, so that nothing reads the rows once they are overwritten.
  const auto [after, result] =
      advance(ir::materialise(ops::where(is_new, 0, ir::gather_unchecked(all, slots_))));
  states_.push_back(ops::write_rows(all, slots_, after, mode_));
  return result;
}

}  // namespace weft::llm
