#include <weft/transforms.h>

#include <algorithm>
#include <mutex>
#include <tuple>

#include "base/error.h"
#include "base/lru_cache.h"
#include "tensor/tape.h"
#include "tensor/transforms/step.h"

namespace weft::detail {

struct Signature {
  explicit Signature(const Packed& arguments) : counts(arguments.counts), names(arguments.names) {
    for (const Tensor& x : arguments.tensors) types.emplace_back(x.device(), x.dtype(), x.shape());
  }

  bool operator==(const Signature&) const = default;

  std::vector<int64_t> counts;
  std::vector<std::string> names;
  std::vector<std::tuple<Device, DType, Shape>> types;
};

namespace {

constexpr size_t kMaxCaptures = 64;

/// One run of a function under a Capture.
struct Recording {
  Recording(const Captures::Body& body, const Packed& arguments) {
    // The function gets copies of the handles: it may also hold an argument's tensor directly, and
    // the next call may pass another.
    Packed own = arguments;
    for (Tensor& x : own.tensors) {
      x = TensorState::handle(std::make_shared<TensorState>(TensorState::shared(x)->expression()));
      TensorState::expression_of(x);
    }
    layout = body(std::move(own));
    results = expressions_of(std::exchange(layout.tensors, {}));
    capture.stop();
  }

  /// Whether something outside still refers to a tensor that the function made, or was given.
  bool leaves_tensors(size_t argument_count) const {
    const auto is_kept = [](const Capture::External& x) { return x.tensor.use_count() > 1; };
    return !capture.survivors().empty() ||
           std::any_of(capture.externals().begin(), capture.externals().begin() + argument_count,
                       is_kept);
  }

  /// Applies the function's effects once, without making a replayable Step.
  Packed apply_once(const Packed& arguments) {
    Tensors changed = capture.survivors();
    capture.commit(results);
    for (size_t i = 0; i < capture.externals().size(); ++i) {
      const Capture::External& external = capture.externals()[i];
      if (!external.is_assigned()) continue;
      const bool is_argument = i < arguments.tensors.size();
      changed.push_back(is_argument ? arguments.tensors[i] : TensorState::handle(external.tensor));
      TensorState::expression_of(changed.back()) = external.current;
    }
    layout.tensors = tensors_of(results);
    changed.insert(changed.end(), layout.tensors.begin(), layout.tensors.end());
    realize(changed);
    return layout;
  }

  Capture capture;
  Expressions results;
  Packed layout;  // The structure of the results, without their tensors.
};

}  // namespace

class Captures::State {
 public:
  struct Entry {
    Signature signature;
    int64_t key;
    std::shared_ptr<Step> step;  // Null after a run that made lasting tensors.
    Packed layout;
    std::vector<Capture::Flag> flags;

    /// Whether the flags have the values that the function read when it was captured.
    bool applies() const {
      return std::ranges::all_of(flags, [](const Capture::Flag& flag) {
        const auto place = flag.place.lock();
        return !place || flag.read.value_or(*place) == *place;
      });
    }

    void set_flags() const {
      for (const Capture::Flag& flag : flags) {
        const auto place = flag.place.lock();
        if (place && flag.written && *place != *flag.written) *place = *flag.written;
      }
    }
  };

  /// Replays the function, after capturing it if need be.
  Packed run(const Body& body, const Packed& arguments, int64_t key);

  std::shared_ptr<const Entry> find(const Signature& signature, int64_t key) {
    const std::lock_guard lock(mutex);
    const auto* found = entries.find([&](const auto& known) {
      return known->key == key && known->signature == signature && known->applies();
    });
    return found != nullptr ? *found : nullptr;
  }

  std::shared_ptr<const Entry> put(Entry entry, const std::shared_ptr<const Entry>& replaced) {
    const std::lock_guard lock(mutex);
    entries.remove(replaced);
    return entries.add(std::make_shared<const Entry>(std::move(entry)));
  }

  std::mutex mutex;
  LruCache<std::shared_ptr<const Entry>> entries{kMaxCaptures};
};

Captures::Captures() : state_(std::make_shared<State>()) {}

Captures::State& Captures::state() const {
  if (!state_) fail(ErrorKind::InvalidArgument, "this compiled function is moved from");
  return *state_;
}

std::vector<int64_t> Captures::keys(const std::optional<Packed>& arguments) const {
  const std::optional<Signature> signature(arguments);
  const std::lock_guard lock(state().mutex);
  std::vector<int64_t> found;
  for (const auto& entry : state().entries) {
    if (!signature || entry->signature == signature) found.push_back(entry->key);
  }
  return found;
}

void Captures::forget(int64_t key) const {
  const std::lock_guard lock(state().mutex);
  state().entries.remove_if([&](const auto& entry) { return entry->key == key; });
}

Packed Captures::call(const Body& body, const Packed& arguments, int64_t key) const {
  State& known = state();
  if (Capture::current() != nullptr || Tape::is_open()) return body(arguments);
  // The function gets copies that are not views, so assignments are written to the bases here.
  std::vector<std::pair<Tensor, std::weak_ptr<Expression>>> views;
  for (const Tensor& x : arguments.tensors) {
    if (!TensorState::of(x).bases().empty()) views.emplace_back(x, TensorState::expression_of(x));
  }
  Packed results = known.run(body, arguments, key);
  for (const auto& [view, before] : views) {
    if (before.lock() != TensorState::expression_of(view)) write_to_bases(view);
  }
  return results;
}

Packed Captures::State::run(const Body& body, const Packed& arguments, int64_t key) {
  const Signature signature(arguments);
  // `known` lives to the end, so that a new capture of the same graph reuses its plan.
  const auto known = find(signature, key);
  auto entry = known;
  // Tensors that the function used stay alive for this call, even if the function released them.
  std::vector<std::shared_ptr<TensorState>> reached;
  if (!entry || !entry->step || entry->step->is_stale()) {
    Recording recording(body, arguments);
    if (recording.leaves_tensors(arguments.tensors.size())) {
      if (entry && !entry->step) {
        fail(ErrorKind::InvalidArgument,
             "compile: each run of the function makes a tensor that outlives it, which a replay "
             "cannot; return the tensor, or use assign in place of =");
      }
      Packed results = recording.apply_once(arguments);
      put({.signature = signature, .key = key, .flags = recording.capture.flags()}, entry);
      return results;
    }
    const auto step =
        std::make_shared<Step>(recording.capture, arguments.tensors.size(), recording.results);
    entry = put({signature, key, step, recording.layout, recording.capture.flags()}, entry);
    for (size_t i = arguments.tensors.size(); i < recording.capture.externals().size(); ++i) {
      reached.push_back(recording.capture.externals()[i].tensor);
    }
  }
  Packed results = entry->layout;
  results.tensors = entry->step->run(arguments.tensors);
  entry->set_flags();
  return results;
}

std::shared_ptr<const Step> Captures::step_for(const Body& body, const Packed& arguments,
                                               int64_t key) const {
  if (Capture::current() != nullptr) {
    fail(ErrorKind::InvalidArgument, "explain: not within a compiled function");
  }
  const auto entry = state().find(Signature(arguments), key);
  if (entry && entry->step && !entry->step->is_stale()) return entry->step;
  const Recording recording(body, arguments);
  return std::make_shared<Step>(recording.capture, arguments.tensors.size(), recording.results);
}

}  // namespace weft::detail
