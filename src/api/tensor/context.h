#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <utility>

#include "api/engine.h"

namespace weft::api {

class Tape;

/// A graph in a form that can be compared. Nodes are hash-consed, so that takes no walk.
struct GraphKey {
  ir::Values outputs;
  std::vector<std::pair<ir::Value, std::string>> labels;  // Each after those beneath it.
  std::vector<ir::Donation> donations;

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
  /// A plan that the caller keeps. Needs the lock.
  std::unique_ptr<Executable> prepare(const GraphKey& key);
  size_t plan_count() const { return plans_.size(); }
  /// Takes the lock itself.
  void forget_plans();

  /// The tapes that are recording. Only `tapes` needs the lock.
  const std::vector<Tape*>& tapes() const { return tapes_; }
  bool has_tapes() const { return has_tapes_; }
  void add_tape(Tape* tape);
  void remove_tape(Tape* tape);

 private:
  struct Entry {
    GraphKey key;
    std::unique_ptr<Executable> plan;
  };

  std::mutex mutex_;
  const Engine& engine_;
  std::unique_ptr<Module> module_;
  std::list<Entry> plans_;  // The one used last comes first.
  std::vector<Tape*> tapes_;
  std::atomic<bool> has_tapes_ = false;
};

}  // namespace weft::api
