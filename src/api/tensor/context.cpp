#include "api/tensor/context.h"

#include <algorithm>

weft::Device::Device(std::shared_ptr<api::Engine> engine)
    : engine_(std::move(engine)), tensors_(std::make_shared<api::TensorContext>(*engine_)) {}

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
    plans_.push_front({key, module_->prepare(key.to_graph())});
    if (plans_.size() > kMostPlans) plans_.pop_back();
  }
  return *plans_.front().plan;
}

}  // namespace weft::api
