#include "runtime/workspace.h"

#include <algorithm>
#include <set>

#include "base/deferred_bytes.h"
#include "base/error.h"
#include "base/os/platform.h"
#include "base/sort.h"

namespace weft::runtime {
namespace {

using Kind = plan::Slot::Kind;

// Staging buffers and unpacked weights accumulate until the loader waits for the device, so a load
// is split into about this many steps, with a wait after each.
constexpr int64_t kStepsPerLoad = 32;
constexpr int64_t kSmallestStep = 256 << 10;
constexpr int64_t kLargestStep = 32 << 20;

std::set<int64_t> weights_of(const plan::Plan& plan) {
  std::set<int64_t> indices;
  for (const plan::Slot& slot : plan.slots) {
    if (slot.kind == Kind::Weight) indices.insert(slot.index);
  }
  return indices;
}

template <typename Key>
Constant find(const std::map<Key, std::weak_ptr<const Value>>& cache, const Key& key) {
  const auto found = cache.find(key);
  return found == cache.end() ? nullptr : found->second.lock();
}

}  // namespace

/// Puts one plan's constants on the device, keeping peak memory near their final size.
class Workspace::Loader {
 public:
  Loader(Workspace& workspace, std::span<const plan::Constant> folded,
         std::span<const Array> weights, std::span<const int64_t> lookup_tables,
         const ProgressCallback& on_progress)
      : workspace_(workspace),
        runtime_(workspace.runtime_),
        to_fold_(folded),
        weights_(weights),
        lookup_tables_(lookup_tables),
        on_progress_(on_progress) {}

  std::vector<Constant> load(const plan::Plan& plan) {
    std::vector<Constant> constants(plan.slots.size());
    std::vector<const plan::Plan*> plans = {&plan};
    std::vector<Job> jobs;
    for (size_t i = 0; i < plan.slots.size(); ++i) {
      const plan::Slot& slot = plan.slots[i];
      if (slot.kind == Kind::Weight) {
        constants[i] = find(workspace_.weights_, slot.index);
        if (!constants[i]) jobs.push_back({i, nullptr, bytes_of({slot.index})});
      } else if (slot.kind == Kind::Folded) {
        ensure(slot.index < std::ssize(to_fold_), "a folded constant has no plan");
        const plan::Constant& source = to_fold_[slot.index];
        constants[i] = find(workspace_.folded_, source.identity.get());
        if (constants[i]) continue;
        const std::set<int64_t> operands = weights_of(source.plan);
        jobs.push_back({i, &source, bytes_of(operands), operands.empty() ? 0 : -*operands.begin()});
        plans.push_back(&source.plan);
      }
    }
    runtime_->retry_on_oom([&] { runtime_->programs().compile(plans, on_progress_); });
    if (jobs.empty()) return constants;

    // Constant folding needs memory for its weights and its result, so it goes first.
    // Folds of the same weights follow each other, and so share one upload.
    sort_by(jobs, std::greater{},
            [](const Job& job) { return std::tuple(!!job.source, job.bytes, job.first_weight); });
    Progress progress{.stage = "loading weights"};
    for (const Job& job : jobs) progress.total += job.bytes;
    step_bytes_ = std::clamp(progress.total / kStepsPerLoad, kSmallestStep, kLargestStep) /
                  plan::kBufferGranule * plan::kBufferGranule;
    for (const Job& job : jobs) {
      constants[job.slot] = job.source ? fold(*job.source) : weight(plan.slots[job.slot].index);
      progress.done += job.bytes;
      if (on_progress_) on_progress_(progress);
    }
    drain();
    runtime_->device().trim();
    for (const Constant& constant : constants) {
      if (constant) check(constant->outcomes);
    }
    return constants;
  }

 private:
  struct Job {
    size_t slot;
    const plan::Constant* source;  // Null for a weight.
    int64_t bytes;                 // To upload.
    int64_t first_weight = 0;      // Negated.
  };

  struct Folded {
    Value value;
    std::shared_ptr<const void> identity;
  };

  int64_t bytes_of(const std::set<int64_t>& indices) const {
    int64_t bytes = 0;
    for (const int64_t index : indices) {
      ensure(index < std::ssize(weights_), "a plan reads a weight that was not given");
      bytes += stored_bytes(weights_[index].dtype(), weights_[index].shape());
    }
    return bytes;
  }

  /// For a constant that is made from these weights.
  Purpose purpose_of(const std::set<int64_t>& indices) const {
    const auto is_among = [&](int64_t table) { return indices.contains(table); };
    return kHasLanguageModels && std::ranges::any_of(lookup_tables_, is_among)
               ? Purpose::LookupTable
               : Purpose::Weights;
  }

  Constant weight(int64_t index) {
    if (Constant known = find(workspace_.weights_, index)) return known;
    const Array& array = weights_[index];
    check_tensor_limit(*runtime_, array.dtype(), array.shape());
    const int64_t size = std::ssize(DeferredBytes::place_of(array));
    const auto memory = std::make_shared<Allocation>(runtime_, size, purpose_of({index}));
    for (int64_t offset = 0; offset < size; offset += step_bytes_) {
      const int64_t count = std::min(step_bytes_, size - offset);
      if (bytes_in_flight_ + count > step_bytes_) drain();
      memory->write(array, offset, count, buffer_);
      bytes_in_flight_ += count;
    }
    auto constant = std::make_shared<const Value>(Value{memory, 0, array.dtype(), array.shape()});
    workspace_.weights_[index] = constant;
    return constant;
  }

  Constant fold(const plan::Constant& source) {
    std::set<int64_t> missing = weights_of(source.plan);
    const Purpose purpose = purpose_of(missing);
    std::vector<Constant> present;  // Kept through the wait.
    std::erase_if(missing, [&](int64_t index) {
      return present.emplace_back(find(workspace_.weights_, index)) != nullptr;
    });
    if (bytes_in_flight_ + bytes_of(missing) > step_bytes_) drain();
    std::vector<Constant> operands;
    for (const plan::Slot& slot : source.plan.slots) {
      operands.push_back(slot.kind == Kind::Weight ? weight(slot.index) : nullptr);
    }
    auto executor = std::make_unique<Executor>(runtime_, std::make_shared<Scratch>(runtime_),
                                               source.plan, std::move(operands));
    const auto folded = std::make_shared<const Folded>(
        Folded{executor->run({}, {}, purpose).at(0), source.identity});
    // All of the weights count again, as they are held until the plan has run.
    bytes_in_flight_ = std::max(bytes_in_flight_, executor->statistics().constant_bytes);
    running_.push_back(std::move(executor));

    Constant constant(folded, &folded->value);
    workspace_.folded_[source.identity.get()] = constant;
    return constant;
  }

  void drain() {
    check_stop();
    runtime_->wait_if_allowed();
    running_.clear();
    bytes_in_flight_ = 0;
  }

  Workspace& workspace_;
  const RuntimePtr& runtime_;
  std::span<const plan::Constant> to_fold_;
  std::span<const Array> weights_;
  std::span<const int64_t> lookup_tables_;
  const ProgressCallback& on_progress_;
  int64_t step_bytes_ = 0;
  int64_t bytes_in_flight_ = 0;
  std::vector<std::byte> buffer_;  // Carries weights from their file to the device.
  // Unfinished constant folds. They keep their weights counted until the memory is really free.
  std::vector<std::unique_ptr<Executor>> running_;
};

Workspace::Workspace(RuntimePtr runtime)
    : runtime_(std::move(runtime)), scratch_(std::make_shared<Scratch>(runtime_)) {
  const auto lock = runtime_->lock_cancellably();
  runtime_->add_scratch(scratch_);
}

std::unique_ptr<Executor> Workspace::load(plan::Plan plan, std::span<const plan::Constant> folded,
                                          std::span<const Array> weights,
                                          const ProgressCallback& on_progress,
                                          std::span<const int64_t> lookup_tables) {
  const auto lock = runtime_->lock_cancellably();
  std::erase_if(folded_, [](const auto& entry) { return entry.second.expired(); });
  std::vector<Constant> constants =
      Loader(*this, folded, weights, lookup_tables, on_progress).load(plan);
  return std::make_unique<Executor>(runtime_, scratch_, std::move(plan), std::move(constants));
}

}  // namespace weft::runtime
