#include "compiler/codegen/writer.h"

#include <algorithm>

#include "compiler/schedule/index.h"

namespace weft::codegen {

Writer::Writer(Builder& builder, const schedule::Item& item, const schedule::Layouts& layouts,
               Reader& reader, const OverflowCheck& overflow,
               std::vector<kernel::TensorBuffer> buffers)
    : builder_(builder),
      item_(item),
      layouts_(layouts),
      reader_(reader),
      overflow_(overflow),
      buffers_(std::move(buffers)) {}

void Writer::prepare(const Dims& at, const Expr& guard, bool per_row) {
  for (size_t i = 0; i < item_.outputs.size(); ++i) {
    const schedule::Write& write = item_.outputs[i];
    if (write.per_row != per_row) continue;
    const Dims own = schedule::place(write.coordinates, at);
    pending_.push_back(
        {i, layouts_.position(*write.value, own), to_store(write.value, own), guard});
  }
}

void Writer::prepare_result(const Dims& at, const Element& result, const Expr& guard) {
  const std::optional<Confined> confined = confine(builder_, at, item_.domain);
  if (!confined) {
    for (int lane = 0; lane < kLanes; ++lane)
      prepare_result(at_lane(at, lane), result[lane], guard);
  } else if (confined->inside.literal() != 0U) {
    reader_.define(item_.anchors.front(), result);
    prepare(confined->at, guard ? confined->inside & guard : confined->inside);
  }
}

void Writer::write_at(const Dims& at, const Element& value) {
  store(0, layouts_.position(*item_.outputs.front().value, at), value);
}

void Writer::write_in_texel(const Dims& at, const Dim& position) {
  const schedule::Write& write = item_.outputs.front();
  store(0, position, to_store(write.value, schedule::place(write.coordinates, at)));
}

void Writer::store(size_t output, const Dim& position, const Element& value) {
  overflow_.note(item_.outputs[output].value, value.value);
  buffers_[output].store(position, value);
}

Element Writer::to_store(const ir::Value& value, const Dims& at) {
  Element element = convert(reader_.read(value, at), value->dtype());
  element.dtype = layouts_.stored_type(*value);  // All floats are held alike, and a store rounds.
  return element;
}

void Writer::flush() {
  for (auto run = pending_.begin(); run != pending_.end();) {
    const Expr guard = run->guard;
    const auto end = std::find_if(run, pending_.end(),
                                  [&](const Store& next) { return next.guard.id() != guard.id(); });
    builder_.if_then(guard, [&] {
      for (auto next = run; next != end; ++next) store(next->output, next->position, next->value);
    });
    run = end;
  }
  pending_.clear();
}

}  // namespace weft::codegen
