#include "api/tensor/context.h"

#include <algorithm>

namespace weft::api {

ir::Graph GraphKey::to_graph() const {
  ir::Graph graph{.outputs = outputs, .donations = donations};
  for (const auto& [value, name] : labels) graph.sources.attribute(value, {name});
  return graph;
}

Executable& TensorContext::plan_for(const GraphKey& key) {
  const auto found = std::ranges::find(plans_, key, &Entry::key);
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
  } else {
    plans_.push_front({key, prepare(key)});
    if (plans_.size() > kMostPlans) plans_.pop_back();
  }
  return *plans_.front().plan;
}

std::unique_ptr<Executable> TensorContext::prepare(const GraphKey& key) {
  return module_->prepare(key.to_graph(), {}, {.winners = engine_.winners()});
}

void TensorContext::add_tape(Tape* tape) {
  const auto held = lock();
  tapes_.push_back(tape);
  has_tapes_ = true;
}

void TensorContext::remove_tape(Tape* tape) {
  const auto held = lock();
  std::erase(tapes_, tape);
  has_tapes_ = !tapes_.empty();
}

void TensorContext::forget_plans() {
  const auto held = lock();
  plans_.clear();
}

}  // namespace weft::api
