// CacheUpdate: lets one run update in place the KV caches that a user keeps on the device, where no
// OrtValue could tell. Otherwise the cache is copied on the device.
#pragma once

#include "model/runner.h"
#include "provider/device_memory.h"

namespace weft::provider {

class CacheUpdate {
 public:
  /// `inputs` are those of the run, and must outlive this.
  CacheUpdate(DeviceMemory& memory, engine::Engine& engine, std::span<const StoredTensor> inputs)
      : memory_(memory), engine_(engine), inputs_(inputs) {}
  CacheUpdate(const CacheUpdate&) = delete;
  CacheUpdate& operator=(const CacheUpdate&) = delete;
  ~CacheUpdate();

  /// Call this before the launch. The stage may append to the longest tensor of a storage, and may
  /// overwrite a tensor that `is_replaced` by the stage's output.
  void admit(const model::Cache& cache, const model::RunValue& past, bool is_replaced);
  /// The storage that now holds `value`, if that output extends an input. Waits to see that the run
  /// succeeded.
  std::shared_ptr<Storage> extend(size_t output, const model::RunValue& value);

  size_t in_place() const { return in_place_; }
  size_t copied() const { return shares_.size(); }

 private:
  DeviceMemory& memory_;
  engine::Engine& engine_;
  std::span<const StoredTensor> inputs_;
  std::map<size_t, std::shared_ptr<Storage>> growing_;  // By output.
  std::vector<engine::DeviceArrayPtr> shares_;  // An executor copies an array that is shared.
  size_t in_place_ = 0;
};

}  // namespace weft::provider
