// Assignment, and the views through which it reaches other tensors.

#include <weft/detail.h>
#include <weft/ops.h>

#include <algorithm>

#include "base/error.h"
#include "graph/ops/ops.h"
#include "tensor/capture.h"
#include "tensor/index_check.h"
#include "tensor/promotion.h"
#include "tensor/tape.h"

namespace weft {
namespace detail {
namespace {

/// A new expression of `value`, in the shape and type of `tensor`.
ExpressionPtr fitted_to(const Tensor& tensor, const Operand& value) {
  const auto fit = [&](const ir::Value& x) {
    if (kind_of(x->dtype()) > kind_of(tensor.dtype())) {
      fail(ErrorKind::InvalidArgument, "{} cannot be stored in a tensor of {} without astype",
           ir::type_of(x), name_of(tensor.dtype()));
    }
    return ops::broadcast_to(convert(x, tensor.dtype()), to_dims(tensor.shape()));
  };
  if (const Number* number = value.number()) {
    return TensorState::expression_of(
        generate("assign", tensor.device(), [&] { return fit(ir::full({}, to_scalar(*number))); }));
  }
  check_same_device("assign", tensor.device(), value.tensor()->device());
  return TensorState::expression_of(derive("assign", *value.tensor(), fit));
}

/// Assigns to `tensor`, but not to its bases.
void assign_alone(const Tensor& tensor, const Operand& value) {
  constexpr int kMaxPending = 256;  // So that a loop that never reads has a graph of bounded size.
  const ExpressionPtr next = fitted_to(tensor, value);
  if (Capture::current() == nullptr) check_indices({next});
  ExpressionPtr& current = TensorState::expression_of(tensor);
  auto lock = TensorContext::of(tensor.device()).lock();
  if (!current->stored && current->assignments >= kMaxPending && current->is_checked) {
    lock.unlock();
    tensor.realize();
    lock.lock();
  }
  next->is_state = true;
  next->assignments = 1 + (current->stored ? 0 : current->assignments);
  next->replaces = current->stored ? current : std::exchange(current->replaces, {});
  current = next;
}

/// The bases of a view, up to the farthest that is alive.
class BaseChain {
 public:
  explicit BaseChain(const Tensor& view) : bases_(TensorState::of(view).bases()) {
    while (!bases_.empty() && !(root_ = bases_.back().tensor.lock())) bases_.pop_back();
  }

  const std::vector<TensorState::Base>& bases() const { return bases_; }

  /// The value of each base, read from the current value of the farthest.
  std::vector<Tensor> values() const {
    std::vector<Tensor> values(bases_.size());
    for (size_t i = bases_.size(); i-- > 0;) {
      values[i] = i + 1 == bases_.size() ? TensorState::handle(root_)
                                         : bases_[i + 1].lens->read(values[i + 1]);
    }
    return values;
  }

 private:
  std::vector<TensorState::Base> bases_;
  std::shared_ptr<TensorState> root_;
};

/// `h = weight[:n]; h += x` in a forward pass would change the weight on every step.
void refuse_to_change_parameters(const Tensor& view) {
  for (const TensorState::Base& base : TensorState::of(view).bases()) {
    const auto alive = base.tensor.lock();
    if (!alive) continue;
    const Tensor tensor = TensorState::handle(alive);
    const ExpressionPtr& value = TensorState::expression_of(tensor);
    // A function's arguments are copies of its own.
    if (!Tape::is_variable(value) || value->op == "grad") continue;
    fail(ErrorKind::InvalidArgument,
         "grad: assigning to a view would change a parameter that is being differentiated; "
         "write y = y + x in place of y += x");
  }
}

}  // namespace

void write_to_bases(const Tensor& view) {
  const BaseChain chain(view);
  const std::vector<Tensor> values = chain.values();
  Tensor part = view;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& [base, lens] = chain.bases()[i];
    part = lens->write(values[i], part);
    if (auto alive = base.lock()) assign_alone(TensorState::handle(std::move(alive)), part);
  }
}

Tensor view_of(const Tensor& base, Lens lens) {
  Tensor view = lens.read(base);
  auto& bases = TensorState::of(view).bases();
  bases = BaseChain(base).bases();
  bases.insert(bases.begin(),
               {TensorState::shared(base), std::make_shared<const Lens>(std::move(lens))});
  return view;
}

Tensor view_of(const Tensor& base) {
  return view_of(base, {[](const Tensor& whole) { return astype(whole, whole.dtype()); },
                        [](const Tensor&, const Tensor& view) { return view; }});
}

Tensor latest(const Tensor& x) {
  const BaseChain chain(x);
  return chain.bases().empty() ? x : chain.bases().front().lens->read(chain.values().front());
}

bool is_contiguous(const Tensor& x) {
  const BaseChain chain(x);
  return std::ranges::all_of(chain.bases(),
                             [](const auto& base) { return base.lens->is_contiguous; });
}

}  // namespace detail

Tensor& Tensor::assign(const Operand& value) {
  detail::refuse_to_change_parameters(*this);
  detail::assign_alone(*this, value);
  detail::write_to_bases(*this);
  return *this;
}

Tensor& Tensor::operator+=(const Operand& other) { return assign(detail::latest(*this) + other); }
Tensor& Tensor::operator-=(const Operand& other) { return assign(detail::latest(*this) - other); }
Tensor& Tensor::operator*=(const Operand& other) { return assign(detail::latest(*this) * other); }
Tensor& Tensor::operator/=(const Operand& other) { return assign(detail::latest(*this) / other); }

}  // namespace weft
