#pragma once

#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "engine/engine.h"
#include "tensor/retention.h"

namespace weft::api {

/// A graph in a form that can be compared. Nodes are hash-consed, so that takes no walk.
struct GraphKey {
  ir::Values outputs;
  std::vector<std::pair<ir::Value, std::string>> labels;  // Each after those beneath it.
  std::vector<ir::Donation> donations;
  bool is_checked = false;  // Its indices are known to be in range, so its plan cannot fail.

  bool operator==(const GraphKey&) const = default;
  ir::Graph to_graph() const;
};

/// What the tensors of one device share.
class TensorContext {
 public:
  static constexpr size_t kMostPlans = 256;

  static TensorContext& of(const Device& device) {
    Engine::of(device);  // It throws if the device is moved from.
    return *device.tensors_;
  }

  explicit TensorContext(Engine& engine) : engine_(engine), module_(engine.make_module()) {}

  /// Guards this context, and the expressions of its device.
  [[nodiscard]] std::unique_lock<std::mutex> lock() {
    engine_.check_process();
    return std::unique_lock(mutex_);
  }

  /// Compiles `key` unless it is among the plans that were used last. Needs the lock.
  Executable& plan_for(const GraphKey& key);
  /// A plan that the caller keeps, and shares with others who keep one for `key`. Needs the lock.
  std::shared_ptr<Executable> kept_plan_for(const GraphKey& key);
  size_t plan_count() const { return plans_.size(); }
  /// Takes the lock itself.
  void forget_plans();

  Engine& engine() { return engine_; }
  Retention& retention() { return retention_; }

 private:
  struct Entry {
    GraphKey key;
    std::unique_ptr<Executable> plan;
  };

  std::shared_ptr<Entry> prepare(const GraphKey& key);

  std::mutex mutex_;
  Engine& engine_;
  std::unique_ptr<Module> module_;
  std::list<std::shared_ptr<Entry>> plans_;  // The one used last comes first.
  std::vector<std::weak_ptr<Entry>> kept_plans_;
  Retention retention_;
};

}  // namespace weft::api
