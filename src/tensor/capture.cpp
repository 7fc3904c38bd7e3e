#include "tensor/capture.h"

#include <algorithm>

#include "graph/ir/primitives.h"
#include "tensor/index_check.h"

namespace weft::detail {
namespace {

thread_local Capture* open_capture = nullptr;

void bind_placeholder(Expression& placeholder, const ExpressionPtr& value) {
  const auto lock = TensorContext::of(placeholder.device).lock();
  placeholder.subgraph = ir::input(0, placeholder.dtype, to_dims(placeholder.shape));
  placeholder.operands = {value};
}

}  // namespace

Capture::Pause::Pause() : paused_(open_capture) { open_capture = nullptr; }
Capture::Pause::~Pause() { open_capture = paused_; }

Capture* Capture::current() { return open_capture; }

bool Capture::read_flag(const std::shared_ptr<bool>& place) {
  if (open_capture != nullptr) {
    if (Flag& flag = open_capture->flag_at(place); !flag.written) flag.read = *place;
  }
  return *place;
}

void Capture::set_flag(const std::shared_ptr<bool>& place, bool value) {
  if (open_capture != nullptr) open_capture->flag_at(place).written = value;
  *place = value;
}

Capture::Flag& Capture::flag_at(const std::shared_ptr<bool>& place) {
  const auto known = std::ranges::find(flags_, place, [](const Flag& x) { return x.place.lock(); });
  return known != flags_.end() ? *known : flags_.emplace_back(Flag{place});
}

Capture::Capture() { open_capture = this; }

Capture::~Capture() {
  stop();
  if (settled_) return;
  for (const External& external : externals_)
    bind_placeholder(*external.placeholder, external.tensor->expression());
  for (const Made& made : made_) {
    if (const auto tensor = made.tensor.lock()) tensor->expression() = made.first;
  }
}

void Capture::stop() {
  if (open_capture == this) open_capture = nullptr;
}

ExpressionPtr& Capture::expression_of(const std::shared_ptr<TensorState>& tensor) {
  if (is_made_.contains(tensor.get())) return tensor->expression();
  External*& external = external_of_[tensor.get()];
  if (external == nullptr) {
    const Expression& real = *tensor->expression();
    const auto placeholder = new_expression(real.device, real.dtype, real.shape);
    external = &externals_.emplace_back(External{tensor, placeholder, placeholder});
  }
  return external->current;
}

void Capture::note_made(const std::shared_ptr<TensorState>& tensor) {
  is_made_.insert(tensor.get());
  made_.push_back({tensor, tensor->expression()});
}

std::vector<Tensor> Capture::survivors() const {
  std::vector<Tensor> alive;
  for (const Made& made : made_) {
    if (auto tensor = made.tensor.lock()) alive.push_back(TensorState::handle(std::move(tensor)));
  }
  return alive;
}

void Capture::commit(const Expressions& results) {
  stop();
  Expressions kept = expressions_of(survivors());
  kept.insert(kept.end(), results.begin(), results.end());
  for (const External& external : externals_) {
    bind_placeholder(*external.placeholder, external.tensor->expression());
    if (external.is_assigned()) kept.push_back(external.current);
  }
  for (const ExpressionPtr& x : kept) check_same_device("compile", kept.front()->device, x->device);
  check_indices(kept);
  settled_ = true;
  for (const External& external : externals_) {
    if (external.is_assigned()) external.tensor->expression() = external.current;
  }
}

}  // namespace weft::detail
