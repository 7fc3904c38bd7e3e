#include "tensor/auto_realizer.h"

#include <algorithm>
#include <unordered_map>

#include "base/dtype.h"
#include "base/stop.h"
#include "tensor/capture.h"
#include "tensor/context.h"

namespace weft::detail {
namespace {

/// The smallest allocation on a device.
constexpr int64_t kLeastBytes = 256;
/// The least that a value counts towards the budget. This also bounds the size of pending graphs.
constexpr int64_t kLeastWeight = 4 << 10;
/// The budget for retained values: this many bytes, or this many times the largest epoch's bytes.
constexpr int64_t kBudgetBytes = 1 << 20;
constexpr int64_t kBudgetEpochs = 4;

int64_t footprint(DType dtype, const Shape& shape) {
  return std::max(stored_bytes(dtype, shape), kLeastBytes);
}

int64_t footprint(const Expression& x) { return footprint(x.dtype, x.shape); }

/// Finds the stored values that only pending expressions keep alive. Needs the context's lock.
class RetainedValues {
 public:
  explicit RetainedValues(Expressions alive) : alive_(std::move(alive)) {
    for (const ExpressionPtr& expression : alive_) {
      ++known_references_[expression.get()];
      for (const ExpressionPtr& operand : expression->operands) ++known_references_[operand.get()];
    }
  }

  /// The groups of tensors to realize, oldest first, or none while within budget. A group's tensors
  /// come from one epoch, so they share work, and each step of a loop gets the same plan.
  std::vector<Expressions> groups_to_realize() {
    std::vector<std::vector<const ExpressionPtr*>> groups;
    for (const ExpressionPtr& x : alive_) {
      if (x->stored || !x->parts.empty() || !is_held(x)) continue;
      if (groups.empty() || (*groups.back().front())->epoch != x->epoch) groups.emplace_back();
      groups.back().push_back(&x);
    }
    std::erase_if(groups, [&](const auto& group) { return !count_if_worthwhile(group); });
    if (!is_over_budget()) return {};
    std::vector<Expressions> chosen;
    for (const auto& group : groups) {
      chosen.emplace_back();
      for (const ExpressionPtr* x : group) chosen.back().push_back(*x);
    }
    return chosen;
  }

 private:
  bool is_held(const ExpressionPtr& x) { return x.use_count() > known_references_[x.get()]; }

  /// Whether realizing `group` would free over twice the memory that its results take. If so, the
  /// values that it would free are added to `retained_`.
  bool count_if_worthwhile(const std::vector<const ExpressionPtr*>& group) {
    int64_t gain = 0;
    std::vector<const Expression*> stack;
    for (const ExpressionPtr* x : group) gain -= 2 * footprint(*stack.emplace_back(x->get()));
    ExpressionSet seen;
    std::vector<const Expression*> retained;
    while (!stack.empty()) {
      const Expression* expression = stack.back();
      stack.pop_back();
      if (expression->stored) gain += footprint(*retained.emplace_back(expression));
      for (const ExpressionPtr& operand : expression->operands) {
        if (!is_held(operand) && seen.insert(operand.get()).second) stack.push_back(operand.get());
      }
    }
    if (gain > 0) retained_.insert(retained.begin(), retained.end());
    return gain > 0;
  }

  bool is_over_budget() const {
    std::unordered_map<int64_t, int64_t> by_epoch;
    int64_t total = 0;
    int64_t largest = 0;
    for (const Expression* value : retained_) {
      const int64_t weight = std::max(footprint(*value), kLeastWeight);
      total += weight;
      largest = std::max(largest, by_epoch[value->epoch] += weight);
    }
    return total > std::max(kBudgetBytes, kBudgetEpochs * largest);
  }

  Expressions alive_;
  std::unordered_map<const Expression*, int64_t> known_references_;
  ExpressionSet retained_;
};

}  // namespace

void AutoRealizer::note_pending(const ExpressionPtr& expression) {
  const std::lock_guard lock(mutex_);
  expression->epoch = epoch_;
  if (expressions_.size() == expressions_.capacity()) {
    std::erase_if(expressions_, [](const auto& known) { return known.expired(); });
    expressions_.reserve(2 * expressions_.size());
  }
  expressions_.push_back(expression);
}

int64_t AutoRealizer::note_stored(std::span<const DeviceArrayPtr> values) {
  for (const DeviceArrayPtr& value : values) {
    bytes_until_due_ -= std::max(footprint(value->dtype(), value->shape()), kLeastWeight);
  }
  return ++epoch_;
}

Expressions AutoRealizer::alive() {
  const std::lock_guard lock(mutex_);
  Expressions found;
  for (const auto& known : expressions_) {
    ExpressionPtr expression = known.lock();
    if (!expression) continue;
    std::vector<Dependency>& dependencies = expression->dependencies;
    if (std::erase_if(dependencies, [](const Dependency& x) { return x.expression.expired(); }) >
        0) {
      dependencies.shrink_to_fit();
    }
    if (!expression->stored || !dependencies.empty()) found.push_back(std::move(expression));
  }
  expressions_.assign(found.begin(), found.end());
  // A scan takes time for each expression, so more expressions delay the next scan further.
  bytes_until_due_ = std::max(kBudgetBytes / 4, std::ssize(found) * kLeastBytes);
  return found;
}

void AutoRealizer::realize_if_due(const Device& device) {
  TensorContext& context = TensorContext::of(device);
  AutoRealizer& auto_realizer = context.auto_realizer();
  // A plan that overwrites tensors must not be cancelled.
  if (auto_realizer.bytes_until_due_ > 0 || Capture::current() != nullptr || can_stop()) return;
  const auto lock = context.lock();
  std::vector<Expressions> groups = RetainedValues(auto_realizer.alive()).groups_to_realize();
  for (Expressions& group : groups) {
    try {
      realize_checked(context, std::exchange(group, {}));
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace weft::detail
