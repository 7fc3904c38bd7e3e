#include "api/tensor/tape.h"

#include <algorithm>

#include "api/tensor/context.h"

namespace weft::api {
namespace {

thread_local int open_tapes = 0;

}  // namespace

bool Tape::is_open() { return open_tapes > 0; }

bool Tape::is_tracked(const ExpressionPtr& expression) {
  if (!is_open() || !is_float(expression->dtype)) return false;
  TensorContext& context = TensorContext::of(expression->device);
  const auto lock = context.lock();
  return std::ranges::any_of(context.tapes(), [&](const Tape* tape) {
    return tape->owner_ == std::this_thread::get_id() && tape->tracked_.contains(expression);
  });
}

void Tape::record(const Device& device, const Entry& entry) {
  TensorContext& context = TensorContext::of(device);
  const auto lock = context.lock();
  for (Tape* tape : context.tapes()) {
    const auto is_read = [&](const ExpressionPtr& x) { return tape->tracked_.contains(x); };
    if (std::ranges::none_of(entry.operands, is_read)) continue;
    tape->tracked_.insert(entry.results.begin(), entry.results.end());
    tape->entries_.push_back(entry);
  }
}

Tape::Tape(Device device, const Expressions& variables)
    : device_(std::move(device)), tracked_(variables.begin(), variables.end()) {
  TensorContext::of(device_).add_tape(this);
  ++open_tapes;
}

Tape::~Tape() {
  --open_tapes;
  TensorContext::of(device_).remove_tape(this);
}

std::vector<Tape::Entry> Tape::take_entries() {
  const auto lock = TensorContext::of(device_).lock();
  return std::exchange(entries_, {});
}

}  // namespace weft::api
