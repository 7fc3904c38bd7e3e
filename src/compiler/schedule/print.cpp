#include "graph/ir/print.h"

#include "base/error.h"
#include "base/text.h"
#include "compiler/schedule/schedule.h"

namespace weft::schedule {

std::string to_string(const Schedule& schedule, const ir::Graph& graph) {
  ir::Values roots = graph.outputs;
  for (const Item& item : schedule.items) {
    for (const Value& anchor : item.anchors) roots.push_back(anchor);
  }
  const ir::NodeNames names(roots);
  const auto stored_name = [&](const Write& write) {
    std::string name = names(write.value);
    if (!schedule.layouts.is_row_major(*write.value)) {
      name += " in order " + list_of(schedule.layouts.axis_order(*write.value));
    }
    if (const DType stored = schedule.layouts.stored_type(*write.value);
        stored != write.value->dtype()) {
      name += fmt::format(" as {}", weft::name_of(stored));
    }
    if (const auto& blocks = schedule.layouts.packing(*write.value).blocks) {
      name += fmt::format(" in blocks of {}x{}", blocks->height, blocks->width);
    }
    return name;
  };
  std::string text;
  for (const Item& item : schedule.items) {
    text += fmt::format("{} {}: reads {}; writes {}\n", name_of(item.kind),
                        weft::to_string(item.domain), join(item.inputs, ", ", names),
                        join(item.outputs, ", ", stored_name));
  }
  return text;
}

}  // namespace weft::schedule
