// TensorContext: what the copies of a public Device share. That is its engine, and the plans that
// its tensors have needed.
#pragma once

#include <mutex>
#include <string>
#include <utility>

#include "base/lru_cache.h"
#include "tensor/retention.h"

namespace weft::detail {

/// A graph in a form that can be compared. Nodes are hash-consed, so that takes no walk.
struct GraphKey {
  ir::Values outputs;
  std::vector<std::pair<ir::Value, std::string>> labels;  // Each after those beneath it.
  std::vector<ir::Donation> donations;
  bool is_checked = false;  // Its indices are known to be in range, so its plan cannot fail.

  bool operator==(const GraphKey&) const = default;
  ir::Graph to_graph() const;
};

class TensorContext {
 public:
  static constexpr size_t kMostPlans = 256;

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

  /// Compiles `key` unless it is among the plans that were used last. Needs the lock.
  engine::Executable& plan_for(const GraphKey& key);
  /// A plan that the caller keeps, and shares with others who keep one for `key`. Needs the lock.
  std::shared_ptr<engine::Executable> kept_plan_for(const GraphKey& key);
  size_t plan_count() const { return plans_.size(); }
  /// Takes the lock itself.
  void forget_plans();

  engine::Engine& engine() { return *engine_; }
  Retention& retention() { return retention_; }

 private:
  struct Entry {
    GraphKey key;
    std::unique_ptr<engine::Executable> plan;
  };

  std::shared_ptr<Entry> prepare(const GraphKey& key);

  std::mutex mutex_;
  std::shared_ptr<engine::Engine> engine_;
  std::unique_ptr<engine::Module> module_;
  LruCache<std::shared_ptr<Entry>> plans_{kMostPlans};
  std::vector<std::weak_ptr<Entry>> kept_plans_;
  Retention retention_;
};

}  // namespace weft::detail
