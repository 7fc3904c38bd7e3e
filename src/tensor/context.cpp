#include "tensor/context.h"

#include "compiler/index_checks.h"

namespace weft::detail {

ir::Graph GraphKey::to_graph() const {
  ir::Graph graph{.outputs = outputs, .donations = donations};
  for (const auto& [value, name] : labels) graph.sources.attribute(value, {name});
  return is_checked ? compiler::clamp_indices(graph) : graph;
}

engine::Executable& TensorContext::plan_for(const GraphKey& key) {
  const auto is_it = [&](const std::shared_ptr<Entry>& entry) { return entry->key == key; };
  return *plans_.get(is_it, [&] { return prepare(key); })->plan;
}

std::vector<engine::DeviceArrayPtr> TensorContext::run(
    const GraphKey& key, std::span<const engine::DeviceArrayPtr> inputs) {
  const auto* known = plans_.find([&](const auto& entry) { return entry->key == key; });
  SymbolValues offsets;
  engine::Executable& plan = known ? *(*known)->plan : plan_for(offsets_.generalise(key, offsets));
  return plan.run(inputs, offsets);
}

std::shared_ptr<engine::Executable> TensorContext::shared_plan_for(const GraphKey& key) {
  std::erase_if(shared_plans_, [](const auto& known) { return known.expired(); });
  for (const auto& known : shared_plans_) {
    if (const auto entry = known.lock(); entry && entry->key == key)
      return {entry, entry->plan.get()};
  }
  const std::shared_ptr<Entry> entry = prepare(key);
  shared_plans_.push_back(entry);
  return {entry, entry->plan.get()};
}

std::shared_ptr<TensorContext::Entry> TensorContext::prepare(const GraphKey& key) {
  return std::make_shared<Entry>(
      Entry{key, module_->prepare(key.to_graph(), {}, {.winners = engine_->winners()})});
}

void TensorContext::forget_plans() {
  const auto held = lock();
  plans_.clear();
}

}  // namespace weft::detail
