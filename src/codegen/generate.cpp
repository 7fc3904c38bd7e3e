#include "codegen/generate.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "codegen/templates.h"

namespace weft::codegen {
namespace {

using schedule::Kind;

std::string emit(const Context& context) {
  switch (context.item.kind) {
    case Kind::Map: return emit_map(context);
    case Kind::Reduce: return emit_reduce(context);
    case Kind::Scan: return emit_scan(context);
    case Kind::MatMul: return emit_matmul(context);
    case Kind::Attention: return emit_attention(context);
  }
  internal_error("an item has no template");
}

/// The sizes of the work, for a program's name. Symbols' names come from users, and stay out.
std::string sizes_text(const schedule::Item& item) {
  Dims sizes = item.frame;
  if (item.kind == Kind::MatMul) sizes.push_back(item.anchors.front()->input()->dim(-1));
  std::erase(sizes, Dim(1));
  if (sizes.empty()) return "1";
  return join(sizes, "x", [](const Dim& size) { return size.constant() ? size.to_string() : "N"; });
}

}  // namespace

Generated generate(const schedule::Item& item, const schedule::Schedule& schedule,
                   const Target& target, const Tuning& tuning, const FaultNumbering& fault_number) {
  kernel::Builder builder(target);
  Generated generated;
  kernel::MemoryRef fault_word;
  Reader reader(builder, schedule.layouts, [&](const ir::Value& gather) {
    builder.store(fault_word, 0, builder.value_of(fault_number(gather)));
  });
  const auto bind = [&](const ir::Value& value, bool written) {
    builder.require_indexable(value->element_count());
    const int windows = schedule::window_count(*value, target);
    for (int i = 0; i < windows; ++i) {
      generated.bindings.push_back({value, i * target.max_binding_bytes});
    }
    return kernel::TensorBuffer(builder, value->dtype(), written, windows);
  };

  // A buffer that is updated in place has one binding, for both reading and writing.
  ir::Values inputs = item.inputs;
  std::vector<kernel::TensorBuffer> outputs;
  for (const schedule::Write& write : item.outputs) {
    outputs.push_back(bind(write.value, true));
    if (const auto donor = schedule.overwrites.find(write.value.get());
        donor != schedule.overwrites.end()) {
      reader.attach(donor->second, outputs.back());
      std::erase(inputs, donor->second);
    }
  }
  for (const ir::Value& input : inputs) reader.attach(input, bind(input, false));
  if (item.checks_indices()) {
    fault_word = builder.storage(kernel::Base::U32, true);
    generated.bindings.emplace_back();
  }

  Writer writer(builder, item, schedule.layouts, reader, std::move(outputs));
  generated.name =
      emit({builder, item, schedule.layouts, tuning, reader, writer}) + "_" + sizes_text(item);
  generated.kernel = builder.finish();
  return generated;
}

}  // namespace weft::codegen
