// NumPy's subscripts, and the other ways of putting values into part of a tensor.
#include <algorithm>

#include "graph/ops/rearrange.h"
#include "graph/ops/scatter.h"
#include "tensor/op_support.h"

namespace weft {
namespace {

using Indices = std::vector<Index>;

Op combiner_of(PutMode mode) {
  switch (mode) {
    case PutMode::Replace: return ops::kReplace;
    case PutMode::Add: return Op::Add;
    case PutMode::Multiply: return Op::Mul;
    case PutMode::Min: return Op::Min;
    case PutMode::Max: return Op::Max;
  }
  fail(ErrorKind::InvalidArgument, "{} is not a PutMode", static_cast<int>(mode));
}

Value combined(const Value& old, const Value& values, PutMode mode) {
  if (mode == PutMode::Replace) return values;
  return ops::apply(ops::combiner_for(old->dtype(), combiner_of(mode)), {old, values});
}

/// `values` in the type of `x`, without the leading axes of extent one that NumPy overlooks.
Value as_update(Value values, const Value& x) {
  while (values->rank() > 0 && values->dim(0) == 1) values = ops::squeeze(values, {0});
  return detail::convert(values, x->dtype());
}

const Tensor* mask_in(const Index& index) {
  const Tensor* tensor = std::get_if<Tensor>(&index);
  return tensor != nullptr && tensor->dtype() == DType::Bool ? tensor : nullptr;
}

/// How many axes of the indexed tensor `index` stands for. An ellipsis counts as none.
int axes_taken(const Index& index) {
  if (const Tensor* mask = mask_in(index)) return mask->rank();
  return std::holds_alternative<NewAxis>(index) || std::holds_alternative<Ellipsis>(index) ? 0 : 1;
}

/// How many axes the ellipsis stands for.
int axes_left(std::string_view op, const Tensor& x, const Indices& indices) {
  int taken = 0;
  int ellipses = 0;
  for (const Index& index : indices) {
    taken += axes_taken(index);
    ellipses += std::holds_alternative<Ellipsis>(index) ? 1 : 0;
  }
  if (ellipses > 1) fail(ErrorKind::InvalidArgument, "{}: there is more than one ellipsis", op);
  if (taken > x.rank()) {
    fail(ErrorKind::InvalidArgument, "{}: {} indices are too many for the shape {}", op, taken,
         list_of(x.shape()));
  }
  return x.rank() - taken;
}

void check_mask(std::string_view op, const Tensor& x, int axis, const Tensor& mask) {
  if (mask.rank() > x.rank() - axis ||
      !std::equal(mask.shape().begin(), mask.shape().end(), x.shape().begin() + axis)) {
    fail(ErrorKind::InvalidArgument, "{}: a mask of shape {} does not fit the shape {} at axis {}",
         op, list_of(mask.shape()), list_of(x.shape()), axis);
  }
}

/// The coordinates of the true elements, with a tensor for each axis.
Indices true_coordinates(const Tensor& mask) {
  const std::vector<bool> flags = mask.to_vector<bool>();
  std::vector<std::vector<int64_t>> lists(mask.rank());
  for (int64_t position = 0; position < std::ssize(flags); ++position) {
    if (!flags[position]) continue;
    int64_t rest = position;
    for (int axis = mask.rank() - 1; axis >= 0; --axis) {
      lists[axis].push_back(rest % mask.shape()[axis]);
      rest /= mask.shape()[axis];
    }
  }
  Indices coordinates;
  for (const auto& list : lists)
    coordinates.emplace_back(Tensor({std::ssize(list)}, list, mask.device()));
  return coordinates;
}

/// A subscript that has been checked against its tensor, and has coordinates in place of masks.
struct Subscript {
  Subscript(std::string_view op, const Tensor& x, const Indices& given)
      : ellipsis_axes(axes_left(op, x, given)), operands{x} {
    int axis = 0;
    for (const Index& index : given) {
      if (const Tensor* mask = mask_in(index)) {
        if (mask->rank() == 0)
          fail(ErrorKind::InvalidArgument, "{}: a mask needs at least one axis", op);
        check_mask(op, x, axis, *mask);
        std::ranges::copy(true_coordinates(*mask), std::back_inserter(indices));
      } else {
        indices.push_back(index);
      }
      axis += std::holds_alternative<Ellipsis>(index) ? ellipsis_axes : axes_taken(index);
    }
    for (const Index& index : indices) {
      if (const Tensor* tensor = std::get_if<Tensor>(&index)) operands.emplace_back(*tensor);
    }
  }

  int ellipsis_axes;
  Indices indices;
  std::vector<Operand> operands;  // The indexed tensor, then the index tensors.
};

/// The elements that a subscript selects. Integers and slices give a view; the axes of the view
/// that tensors index are then merged into one axis of rows.
class Selection {
 public:
  /// `in` begins with a value for each of the subscript's operands.
  Selection(const Subscript& subscript, const Values& in) : whole_(in[0]), region_(in[0]) {
    Dims shape;
    int axis = 0;
    const auto keep_axis = [&] { shape.push_back(region_->dim(axis++)); };
    std::vector<int> advanced;  // The places in the subscript of numbers and tensors.
    for (int place = 0; place < std::ssize(subscript.indices); ++place) {
      const Index& index = subscript.indices[place];
      if (const auto* range = std::get_if<Slice>(&index)) {
        restrict_to(ops::slice(region_, axis, range->start, range->stop, range->step));
        keep_axis();
      } else if (std::holds_alternative<NewAxis>(index)) {
        shape.emplace_back(1);
      } else if (std::holds_alternative<Ellipsis>(index)) {
        for (int i = 0; i < subscript.ellipsis_axes; ++i) keep_axis();
      } else {
        if (advanced.empty()) row_axis_ = static_cast<int>(shape.size());
        advanced.push_back(place);
        if (const auto* number = std::get_if<int64_t>(&index)) {
          restrict_to(ops::narrow(region_, axis, checked_position(*number, axis), 1));
          ++axis;
        } else {
          indexed_axes_.push_back(static_cast<int>(shape.size()));
          coordinates_.push_back(in[indexed_axes_.size()]);
          keep_axis();
        }
      }
    }
    while (axis < region_->rank()) keep_axis();
    view_ = ir::reshape(region_, shape);
    // NumPy puts the rows first if anything else stands between those indices.
    if (!advanced.empty() && advanced.back() - advanced.front() >= std::ssize(advanced))
      row_axis_ = 0;
  }

  Value read() const {
    if (coordinates_.empty()) return view_;
    const Value rows = coordinates_.size() == 1 ? coordinates_.front() : row_numbers();
    return ir::gather(ops::move_axis(as_rows(), 0, row_axis_), rows, row_axis_);
  }

  /// The whole tensor, after the selection has taken in `values`.
  Value written(const Value& values, PutMode mode) const {
    const Value update = ops::broadcast_to(as_update(values, whole_), read()->shape());
    Value part =
        ir::reshape(coordinates_.empty() ? combined(view_, update, mode) : scattered(update, mode),
                    region_->shape());
    Value inside = ir::full(region_->shape(), Scalar(true));
    for (auto slice = slices_.rbegin(); slice != slices_.rend(); ++slice) {
      part = ops::unslice(**slice, part, 0);
      inside = ops::unslice(**slice, inside, false);
    }
    return ops::where(inside, part, whole_);
  }

 private:
  int64_t checked_position(int64_t index, int axis) const {
    const int64_t extent = decide_value(whole_->dim(axis));
    if (index < -extent || index >= extent) {
      fail(ErrorKind::InvalidArgument, "index {} is out of range for axis {} of {}", index, axis,
           ir::type_of(whole_));
    }
    return index < 0 ? index + extent : index;
  }

  void restrict_to(const Value& slice) {
    if (slice != region_) slices_.push_back(slice);
    region_ = slice;
  }

  /// The view's axes, with those that tensors index in front.
  std::vector<int> indexed_first() const {
    std::vector<int> order = axis_range(0, view_->rank());
    std::ranges::stable_partition(
        order, [&](int axis) { return std::ranges::count(indexed_axes_, axis) > 0; });
    return order;
  }

  Value as_rows() const {
    return ops::merge_axes(ir::permute(view_, indexed_first()), 0,
                           static_cast<int>(indexed_axes_.size()));
  }

  Value row_numbers() const {
    Values checked;
    for (size_t i = 0; i < coordinates_.size(); ++i) {
      checked.push_back(ops::checked_indices(coordinates_[i], view_->dim(indexed_axes_[i])));
    }
    return ops::flat_position(ir::permute(view_, indexed_first()), checked);
  }

  /// The view after scattering `update`, which has the shape of `read()`.
  Value scattered(const Value& update, PutMode mode) const {
    const Value data = as_rows();
    const Value rows = row_numbers();
    const Dim count = rows->element_count();
    const Dim width = product(ops::extents(data, 1));
    const Value updates =
        ops::move_axis(ops::merge_axes(update, row_axis_, row_axis_ + rows->rank()), row_axis_, 0);
    const Value result = ops::scatter_rows(
        ir::reshape(data, {1, data->dim(0), width}), ir::reshape(rows, {1, count}),
        ir::reshape(updates, {1, count, width}), combiner_of(mode));
    const std::vector<int> order = indexed_first();
    return ir::permute(ir::reshape(result, pick(view_->shape(), order)),
                       inverse_permutation(order));
  }

  Value whole_;
  Values slices_;  // The chain of slices from `whole_` to `region_`.
  Value region_;
  Value view_;                     // `region_` without integer-indexed axes, and with new axes.
  std::vector<int> indexed_axes_;  // The view's axes that tensors index.
  Values coordinates_;             // The index tensor for each of those axes.
  int row_axis_ = 0;               // Where the result has the coordinates' axes.
};

/// Whether all true positions of `mask` get the same values, so that their count is not needed.
bool fills_alike(const Tensor& x, const Tensor& mask, const Operand& values) {
  if (values.tensor() == nullptr) return true;
  const Shape& shape = values.tensor()->shape();
  const auto first = std::ranges::find_if(shape, [](int64_t extent) { return extent != 1; });
  return shape.end() - first <= x.rank() - mask.rank();
}

Tensor fill_masked(const Tensor& x, const Tensor& mask, const Operand& values, PutMode mode) {
  check_mask("put", x, 0, mask);
  return derive("put", {x, mask, values}, [&](const Values& in) {
    const Dims shape = ops::joined(in[1]->shape(), Dims(x.rank() - mask.rank(), 1));
    const Value update =
        ops::broadcast_to(as_update(in[2], in[0]), ops::extents(in[0], mask.rank()));
    return ops::where(ir::reshape(in[1], shape), combined(in[0], update, mode), in[0]);
  });
}

}  // namespace

Tensor at(const Tensor& x, const Indices& indices) {
  const Subscript subscript("at", x, indices);
  return derive("at", subscript.operands,
                [&](const Values& in) { return Selection(subscript, in).read(); });
}

Tensor put(const Tensor& x, const Indices& indices, const Operand& values, PutMode mode) {
  const Tensor* mask = indices.size() == 1 ? mask_in(indices.front()) : nullptr;
  if (mask != nullptr && fills_alike(x, *mask, values)) return fill_masked(x, *mask, values, mode);
  Subscript subscript("put", x, indices);
  subscript.operands.push_back(values);
  return derive("put", subscript.operands, [&](const Values& in) {
    return Selection(subscript, in).written(in.back(), mode);
  });
}

Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values, int axis,
                      PutMode mode) {
  return derive("put_along_axis", {x, indices, values}, [&](const Values& in) {
    const Value& data = in[0];
    const int along = resolve(axis, data);
    check_indices_along_axis(data, in[1]);
    Dims shape = data->shape();
    shape[along] = in[1]->dim(along);
    return ops::scatter_elements(data, ops::broadcast_to(in[1], shape),
                                 ops::broadcast_to(detail::convert(in[2], data->dtype()), shape),
                                 along, combiner_of(mode));
  });
}

}  // namespace weft
