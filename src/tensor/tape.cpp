#include "tensor/tape.h"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace weft::detail {
namespace {

struct OpenTapes {
  /// Never destroyed, as threads may outlive the static objects.
  static OpenTapes& get() {
    static auto* const open = new OpenTapes;
    return *open;
  }

  std::mutex mutex;
  std::vector<Tape*> tapes;
  std::atomic<int> count = 0;
};

thread_local int own_tapes = 0;

}  // namespace

bool Tape::is_open() { return own_tapes > 0; }
bool Tape::is_any_open() { return OpenTapes::get().count > 0; }

bool Tape::any_own(const std::function<bool(const Tape&)>& matches) {
  if (!is_open()) return false;
  const std::lock_guard lock(OpenTapes::get().mutex);
  return std::ranges::any_of(OpenTapes::get().tapes, [&](const Tape* tape) {
    return tape->owner_ == std::this_thread::get_id() && matches(*tape);
  });
}

bool Tape::is_tracked(const ExpressionPtr& x) {
  return any_own([&](const Tape& tape) { return is_float(x->dtype) && tape.tracked_.contains(x); });
}

bool Tape::is_variable(const ExpressionPtr& x) {
  return any_own([&](const Tape& tape) { return std::ranges::count(tape.variables_, x) > 0; });
}

void Tape::record(const Entry& entry) {
  // No gradient flows through integers, nor so through what is computed from them alone.
  const auto is_real = [](const ExpressionPtr& x) { return is_float(x->dtype); };
  if (std::ranges::none_of(entry.results, is_real)) return;
  const std::lock_guard lock(OpenTapes::get().mutex);
  for (Tape* tape : OpenTapes::get().tapes) {
    const auto is_read = [&](const ExpressionPtr& x) { return tape->tracked_.contains(x); };
    if (std::ranges::none_of(entry.operands, is_read)) continue;
    tape->tracked_.insert(entry.results.begin(), entry.results.end());
    tape->entries_.push_back(entry);
  }
}

Array Tape::track_host_copy(const ExpressionPtr& expression, const Array& elements) {
  const auto copy =
      std::make_shared<std::vector<std::byte>>(elements.bytes().begin(), elements.bytes().end());
  const std::lock_guard lock(OpenTapes::get().mutex);
  for (Tape* tape : OpenTapes::get().tapes) {
    if (tape->tracked_.contains(expression)) tape->on_host_.push_back(copy);
  }
  return Array::borrow(elements.dtype(), elements.shape(), *copy, copy);
}

bool Tape::is_tracked_host_copy(const Array& array) {
  if (array.size() == 0) return false;
  const auto holds_array = [&](const auto& known) {
    const auto copy = known.lock();
    return copy && copy->size() == array.size() * size_of(array.dtype()) &&
           copy->data() == array.bytes().data();
  };
  return any_own([&](const Tape& tape) { return std::ranges::any_of(tape.on_host_, holds_array); });
}

Tape::Tape(const Expressions& variables)
    : variables_(variables), tracked_(variables.begin(), variables.end()) {
  const std::lock_guard lock(OpenTapes::get().mutex);
  OpenTapes::get().tapes.push_back(this);
  ++OpenTapes::get().count;
  ++own_tapes;
}

Tape::~Tape() {
  const std::lock_guard lock(OpenTapes::get().mutex);
  std::erase(OpenTapes::get().tapes, this);
  --OpenTapes::get().count;
  --own_tapes;
}

std::vector<Tape::Entry> Tape::take_entries() {
  const std::lock_guard lock(OpenTapes::get().mutex);
  return std::exchange(entries_, {});
}

}  // namespace weft::detail
