// TensorContext is the state that copies of a public Device share: the engine and the plan cache.
#pragma once

#include <mutex>
#include <string>
#include <utility>

#include "base/lru_cache.h"
#include "tensor/auto_realizer.h"
#include "tensor/offsets.h"

namespace weft::detail {

class TensorContext {
 public:
  static constexpr size_t kMaxPlans = 256;

  static Device make_device(std::shared_ptr<engine::Engine> engine) {
    return Device(std::make_shared<TensorContext>(std::move(engine)));
  }
  static TensorContext& of(const Device& device) {
    if (!device.context_) fail(ErrorKind::InvalidArgument, "this Device is moved from");
    return *device.context_;
  }

  explicit TensorContext(std::shared_ptr<engine::Engine> engine)
      : engine_(std::move(engine)), module_(engine_->make_module()) {}

  /// Guards this context, and the expressions of its device.
  [[nodiscard]] std::unique_lock<std::mutex> lock() {
    engine_->check_process();
    return std::unique_lock(mutex_);
  }

  /// Compiles `key` unless its plan is in the LRU cache. Needs the lock.
  engine::Executable& plan_for(const GraphKey& key);
  /// Runs the plan for `key`, or one that takes its offsets as uniforms. Needs the lock.
  std::vector<engine::DeviceArrayPtr> run(const GraphKey& key,
                                          std::span<const engine::DeviceArrayPtr> inputs);
  /// A plan outside the LRU cache, shared by all callers that hold one for `key`. Needs the lock.
  std::shared_ptr<engine::Executable> shared_plan_for(const GraphKey& key);
  size_t plan_count() const { return plans_.size(); }
  /// Takes the lock itself.
  void forget_plans();

  engine::Engine& engine() { return *engine_; }
  AutoRealizer& auto_realizer() { return auto_realizer_; }

 private:
  struct Entry {
    GraphKey key;
    std::unique_ptr<engine::Executable> plan;
  };

  std::shared_ptr<Entry> prepare(const GraphKey& key);

  std::mutex mutex_;
  std::shared_ptr<engine::Engine> engine_;
  std::unique_ptr<engine::Module> module_;
  LruCache<std::shared_ptr<Entry>> plans_{kMaxPlans};
  std::vector<std::weak_ptr<Entry>> shared_plans_;
  OffsetHistory offsets_;
  AutoRealizer auto_realizer_;
};

}  // namespace weft::detail
