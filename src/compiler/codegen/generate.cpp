#include "compiler/codegen/generate.h"

#include "base/error.h"
#include "base/text.h"
#include "compiler/codegen/fragment/texel.h"
#include "compiler/kernel/texture.h"
#include "compiler/kernel/word_buffer.h"
#include "compiler/schedule/work.h"

namespace weft::codegen {
namespace {

using schedule::Kind;

std::string emit(const Context& context) {
  switch (context.item.kind) {
    case Kind::Map: return emit_map(context);
    case Kind::Reduce: return emit_reduce(context);
    case Kind::Scan: return emit_scan(context);
    case Kind::Update: return emit_update(context);
    case Kind::MatMul: return emit_matmul(context);
    case Kind::Attention: return emit_attention(context);
    // The core module imports no op that makes these two.
    case Kind::Rnn: return kIsCoreModule ? "" : emit_rnn(context);
    case Kind::DeltaRule: return kIsCoreModule ? "" : emit_delta_rule(context);
    // The browser's download has no room for these four.
    case Kind::Sort: return kIsBrowser ? "" : emit_sort(context);
    case Kind::Segments: return kIsBrowser ? "" : emit_segments(context);
    case Kind::Transform: return kIsBrowser ? "" : emit_transform(context);
    case Kind::Scatter: return kIsBrowser ? "" : emit_scatter(context);
    case Kind::Custom: break;
  }
  internal_error("an item has no template");
}

std::string emit(const Context& context, const fragment::Texel& texel) {
  switch (context.item.kind) {
    case Kind::Map: return fragment::emit_map(context, texel);
    case Kind::Reduce: return fragment::emit_reduce(context, texel);
    case Kind::Scan: return fragment::emit_scan(context, texel);
    case Kind::MatMul: return fragment::emit_matmul(context, texel);
    default: internal_error("an item has no template for fragment shaders");
  }
}

/// The sizes of the work, for a program's name. Symbols' names come from users, and stay out.
std::string sizes_text(const schedule::Item& item) {
  Dims sizes = item.domain;
  if (item.kind == Kind::MatMul) sizes.push_back(item.anchors.front()->input()->dim(-1));
  std::erase(sizes, Dim(1));
  if (sizes.empty()) return "1";
  return join(sizes, "x", [](const Dim& size) { return size.constant() ? size.to_string() : "N"; });
}

Generated generate_compute(Builder& builder, const schedule::Item& item,
                           const schedule::Schedule& schedule, const FaultNumbering& fault_number) {
  const Target& target = builder.target();
  Generated generated;
  std::optional<MemoryRef> fault_word;  // The last binding, if it is needed.
  const auto report = [&](Fault fault, const ir::Value& node) {
    if (!fault_word) {
      fault_word = builder.storage(Base::U32, true);
      generated.bindings.emplace_back();
    }
    // The first fault stays, as it may be the cause of the later ones. Its number is a uniform, so
    // that layers which differ in nothing else share a program.
    builder.if_then(builder.load(*fault_word) == 0, [&] {
      builder.store(*fault_word, 0, builder.uniform(fault_number(fault, node)));
    });
  };
  Reader reader(builder, schedule, [&](const ir::Value& gather) { report(Fault::Index, gather); });
  const auto bind = [&](const ir::Value& value, bool written) {
    builder.require_indexable(value->element_count());
    const DType dtype = schedule.layouts.stored_type(*value);
    const int segments = schedule::segment_count(*value, dtype, target);
    for (int i = 0; i < segments; ++i) {
      generated.bindings.push_back({value, i * target.max_binding_bytes});
    }
    const Base base = kernel::word_base_of(dtype);
    return kernel::TensorBuffer(
        builder, dtype, std::make_shared<kernel::WordBuffer>(builder, base, written, segments));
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

  if (item.kind == Kind::Rnn) reader.attach(item.anchors.front(), outputs.front());
  // Each thread counts its own repeats, so none waits for another, and all share one binding.
  const auto repeat = [&](const Dim& repeats, const Dim& thread, const Dim& threads) {
    generated.repeats = repeats;
    generated.bindings.push_back({.counters = threads});
    const MemoryRef counters = builder.storage(Base::U32, true);
    const Expr count = builder.load(counters, thread);
    builder.store(counters, thread, count + 1);
    return builder.bind(count, repeats);
  };

  OverflowCheck overflow(builder, item, schedule.layouts);
  Writer writer(builder, item, schedule.layouts, reader, overflow, std::move(outputs));
  generated.name = emit({builder, item, schedule.layouts, reader, writer, overflow, repeat});
  overflow.report([&](const ir::Value& node) { report(Fault::Overflow, node); });
  return generated;
}

Generated generate_fragment(Builder& builder, const schedule::Item& item,
                            const schedule::Schedule& schedule) {
  const schedule::Layouts& layouts = schedule.layouts;
  Generated generated;
  const auto bind = [&](const ir::Value& value) {
    const schedule::Packing& packing = layouts.packing(*value);
    builder.require_indexable(packing.room(value->element_count()));
    generated.bindings.push_back({value});
    return packing.format;
  };
  const ir::Value& output = item.outputs.front().value;
  const auto own = std::make_shared<kernel::OwnTexel>(builder, bind(output));
  Reader reader(builder, schedule, nullptr);
  for (const ir::Value& input : item.inputs) {
    const DType dtype = layouts.stored_type(*input);
    const auto texture =
        std::make_shared<kernel::SampledTexture>(builder, kernel::word_base_of(dtype), bind(input));
    reader.attach(input, {builder, dtype, texture});
  }

  OverflowCheck overflow(builder, item, layouts);  // The schedule leaves it nothing to watch.
  Writer writer(builder, item, layouts, reader, overflow,
                {{builder, layouts.stored_type(*output), own}});
  const Context context{builder, item, layouts, reader, writer, overflow};
  const fragment::Texel texel(context);
  generated.name = emit(context, texel);
  own->commit();
  texel.set_launch();
  return generated;
}

}  // namespace

Generated generate(const schedule::Item& item, const schedule::Schedule& schedule,
                   const Target& target, const FaultNumbering& fault_number) {
  const bool has_watchdog = target.has_compute && target.max_submitted_work < INT64_MAX;
  const Dim work = has_watchdog ? schedule::estimate_work(item, schedule.layouts) : 0;
  Builder builder(target, work.bounds().max > target.max_submitted_work);
  Generated generated = kIsCoreModule || target.has_compute
                            ? generate_compute(builder, item, schedule, fault_number)
                            : generate_fragment(builder, item, schedule);
  generated.name += "_" + sizes_text(item);
  generated.kernel = builder.finish();
  generated.work = work;
  return generated;
}

}  // namespace weft::codegen
