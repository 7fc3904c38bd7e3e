#include "tensor/retention.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/stop.h"
#include "tensor/capture.h"
#include "tensor/context.h"
#include "tensor/realize.h"

namespace weft::detail {
namespace {

/// The least that a value takes on a device.
constexpr int64_t kLeastBytes = 256;
/// The least that it counts towards the budget, which so bounds the size of pending graphs too.
constexpr int64_t kLeastWeight = 4 << 10;
/// What may be retained: this much, or the values of this many epochs like the largest.
constexpr int64_t kBudgetBytes = 1 << 20;
constexpr int64_t kBudgetEpochs = 4;

int64_t footprint(DType dtype, const Shape& shape) {
  const auto element = static_cast<int64_t>(size_of(dtype));
  return std::max(std::accumulate(shape.begin(), shape.end(), element, std::multiplies()),
                  kLeastBytes);
}

int64_t footprint(const Expression& x) { return footprint(x.dtype, x.shape); }

/// Who holds what, among the expressions of a device. The device's TensorContext is locked.
class Census {
 public:
  explicit Census(Expressions alive) : alive_(std::move(alive)) {
    for (const ExpressionPtr& expression : alive_) {
      ++known_references_[expression.get()];
      for (const ExpressionPtr& operand : expression->operands) ++known_references_[operand.get()];
    }
  }

  /// Groups of tensors to realize, from the oldest on, or none while the budget holds. Those of a
  /// group were made in one epoch, so they share work, and each step of a loop has the same plan.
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

  /// Whether realizing `group` would free at least twice what it takes.
  bool count_if_worthwhile(const std::vector<const ExpressionPtr*>& group) {
    int64_t gain = 0;
    std::vector<const Expression*> stack;
    for (const ExpressionPtr* x : group) gain -= 2 * footprint(*stack.emplace_back(x->get()));
    std::unordered_set<const Expression*> seen;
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
  std::unordered_set<const Expression*> retained_;
};

}  // namespace

void Retention::note_pending(const ExpressionPtr& expression) {
  const std::lock_guard lock(mutex_);
  expression->epoch = epoch_;
  if (expressions_.size() == expressions_.capacity()) {
    std::erase_if(expressions_, [](const auto& known) { return known.expired(); });
    expressions_.reserve(2 * expressions_.size());
  }
  expressions_.push_back(expression);
}

int64_t Retention::note_stored(std::span<const DeviceArrayPtr> values) {
  for (const DeviceArrayPtr& value : values) {
    bytes_until_due_ -= std::max(footprint(value->dtype(), value->shape()), kLeastWeight);
  }
  return ++epoch_;
}

Expressions Retention::alive() {
  const std::lock_guard lock(mutex_);
  Expressions found;
  for (const auto& known : expressions_) {
    ExpressionPtr expression = known.lock();
    if (!expression) continue;
    std::vector<Ancestor>& ancestors = expression->ancestors;
    if (std::erase_if(ancestors, [](const Ancestor& x) { return x.expression.expired(); }) > 0) {
      ancestors.shrink_to_fit();
    }
    if (!expression->stored || !ancestors.empty()) found.push_back(std::move(expression));
  }
  expressions_.assign(found.begin(), found.end());
  // A census takes time for each expression, so many of them put the next one off.
  bytes_until_due_ = std::max(kBudgetBytes / 4, std::ssize(found) * kLeastBytes);
  return found;
}

void Retention::collect(const Device& device) {
  TensorContext& context = TensorContext::of(device);
  Retention& retention = context.retention();
  // A plan that overwrites tensors must not be cancelled.
  if (retention.bytes_until_due_ > 0 || Capture::current() != nullptr || can_stop()) return;
  const auto lock = context.lock();
  std::vector<Expressions> groups = Census(retention.alive()).groups_to_realize();
  for (Expressions& group : groups) {
    try {
      realize_checked(context, std::exchange(group, {}));
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace weft::detail
