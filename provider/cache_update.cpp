#include "provider/cache_update.h"

namespace weft::provider {

CacheUpdate::~CacheUpdate() {
  if (growing_.empty()) return;
  const auto held = memory_.lock();
  for (const auto& [output, storage] : growing_) storage->is_growing = false;
}

void CacheUpdate::admit(const model::Cache& cache, const model::RunValue& past, bool is_replaced) {
  const std::shared_ptr<Storage>& storage = inputs_[cache.carried.input].storage;
  constexpr int kOwnReferences = 2;  // Those of the OrtValue and of this run.
  const auto held = memory_.lock();
  if (cache.only_appends && !storage->is_growing && storage->value.shape == past.shape &&
      storage->value.cache_axis.value_or(cache.axis) == cache.axis) {
    growing_[cache.carried.output] = storage;
    storage->is_growing = true;
    ++in_place_;
  } else if (is_replaced && storage.use_count() == kOwnReferences) {
    ++in_place_;
  } else {
    shares_.push_back(engine_.share(past.device));
  }
}

std::shared_ptr<Storage> CacheUpdate::extend(size_t output, const model::RunValue& value) {
  const auto found = growing_.find(output);
  if (found == growing_.end()) return nullptr;
  // The input must stay usable if the run fails.
  engine_.confirm(value.device);
  // With only one array on the buffer, the next run can append too.
  model::RunValue replaced = value;
  const auto held = memory_.lock();
  std::swap(found->second->value, replaced);
  return found->second;
}

}  // namespace weft::provider
