#include <algorithm>

#include "base/error.h"
#include "compiler/schedule/fusion.h"
#include "compiler/schedule/schedule.h"

namespace weft::schedule {

void verify(const Schedule& schedule, const Target& target) {
  ir::NodeSet written;
  ir::NodeSet overwritten;
  const auto check_readable = [&](const Value& value) {
    ensure(ir::is_argument(value->op()) || written.contains(value.get()),
           "a value is read before it is written");
    ensure(!overwritten.contains(value.get()), "an input is read after it is overwritten");
  };
  for (const Item& item : schedule.items) {
    ensure(!item.outputs.empty(), "a kernel writes nothing");
    ensure(target.has_compute || item.outputs.size() == 1, "a draw writes several textures");
    ensure(item.binding_count(target) <= target.max_storage_buffers,
           "a kernel binds too many buffers");
    std::ranges::for_each(item.inputs, check_readable);
    for (const Value& node : item.nodes) {
      ensure(!needs_template(*node) || std::ranges::count(item.anchors, node) == 1,
             "a node that needs a template is inlined");
    }
    for (const Write& write : item.outputs) {
      ensure(written.insert(write.value.get()).second, "a value is written twice");
      const auto donor = schedule.overwrites.find(write.value.get());
      if (donor != schedule.overwrites.end()) overwritten.insert(donor->second.get());
    }
  }
  for (const Result& result : schedule.results) {
    check_readable(result.holder);
    ensure(schedule.layouts.is_row_major(*result.holder), "a result is not row-major");
  }
}

}  // namespace weft::schedule
