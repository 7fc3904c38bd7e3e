#include "onnx/elements.h"

#include <algorithm>
#include <bit>

#include "base/array.h"
#include "base/error.h"
#include "graph/ir/evaluate.h"
#include "graph/ir/primitives.h"
#include "onnx/float_sizes.h"

namespace weft::onnx {
namespace {

/// Sums and products of operands this small cannot overflow a Dim.
bool is_small(const Dim& dim) { return range_of(DType::I32).contains(dim.bounds()); }

/// The whole numbers that `dtype` holds without a gap, as far as they matter here.
Interval whole_range_of(DType dtype) {
  if (!is_float(dtype)) return range_of(dtype);
  return size_of(dtype) < 4 ? Interval{0, 1} : Interval{-(1 << 24), 1 << 24};
}

/// Whether the op does to whole floats what it does to integers. Neg and Mul can give -0.
bool treats_floats_alike(Op op) {
  return op != Op::Neg && op != Op::Mul && op != Op::Div && op != Op::Rem;
}

bool are_unrelated(const Dim& a, const Dim& b) {
  return !a.constant() && !b.constant() && (a - b).symbols().size() > 1;
}

std::optional<Dim> apply_to_sizes(Op op, const Dim& a, const Dim& b) {
  switch (op) {
    case Op::Less: return decide_less(a, b) ? 1 : 0;
    case Op::LessEqual: return decide_less(b, a) ? 0 : 1;
    // A decided result matches other sizes, but no box of sizes decides between two symbols.
    case Op::Min: return are_unrelated(a, b) ? min(a, b) : decide_less(b, a) ? b : a;
    case Op::Max: return are_unrelated(a, b) ? max(a, b) : decide_less(a, b) ? b : a;
    default: break;
  }
  if (!is_small(a) || !is_small(b)) return std::nullopt;
  switch (op) {
    case Op::Cast:
    case Op::Floor:
    case Op::Ceil: return a;
    case Op::Equal: return decide_equal(a, b) ? 1 : 0;
    case Op::Neg: return -a;
    case Op::Abs: return decide_less(a, 0) ? -a : a;
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div:
    case Op::Rem:
      // A Dim's division rounds down, but Div and Rem truncate.
      if (decide_less(b, 1)) return std::nullopt;
      if (decide_less(a, 0)) return op == Op::Div ? -(-a / b) : -(-a % b);
      return op == Op::Div ? a / b : a % b;
    default: return std::nullopt;
  }
}

Element apply(Op op, DType result, std::span<const Element> operands) {
  const Element& a = operands.front();
  const Element& b = operands.back();
  if (op == Op::Select) return operands[a.scalar().as_bool() ? 1 : 2];
  if ((a.is_symbolic() || b.is_symbolic()) && a.is_whole() && b.is_whole() &&
      a.dtype() != DType::U64 && (!is_float(a.dtype()) || treats_floats_alike(op))) {
    const std::optional<Dim> size = apply_to_sizes(op, a.dim(), b.dim());
    const bool fits = size && whole_range_of(result).contains(size->bounds());
    if (fits && (size->constant() || result != DType::Bool)) return {*size, result};
  }
  if (is_float(a.dtype()) && (a.is_symbolic() || b.is_symbolic())) {
    if (const auto element = apply_to_float_sizes(op, result, a, b)) return *element;
  }
  std::vector<Scalar> scalars;
  for (const Element& operand : operands) scalars.push_back(operand.scalar());
  return Element(ir::evaluate(op, result, scalars));
}

Shape shape_of(const ir::Node& node) { return evaluate(node.shape(), {}); }

/// Absent if `coordinates` are outside `shape`.
std::optional<int64_t> position_of(const Shape& coordinates, const Shape& shape) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (coordinates[axis] < 0 || coordinates[axis] >= shape[axis]) return std::nullopt;
    position = position * shape[axis] + coordinates[axis];
  }
  return position;
}

/// Computes a node's elements one at a time.
class Computation {
 public:
  Computation(const ir::Node& node, std::span<const Elements* const> inputs)
      : node_(node), attributes_(node.attributes()), shape_(shape_of(node)), inputs_(inputs) {
    for (const Value& input : node.inputs()) input_shapes_.push_back(shape_of(*input));
  }

  /// The element after those that are `done`.
  Element next(const Elements& done) const {
    const int64_t position = std::ssize(done);
    if (ir::is_elementwise(node_.op())) {
      Elements operands;
      for (const Elements* input : inputs_) operands.push_back((*input)[position]);
      return onnx::apply(node_.op(), node_.dtype(), operands);
    }
    const Shape at = coordinates_of(position, shape_);
    switch (node_.op()) {
      case Op::Const: return Element(attributes_.scalar);
      case Op::Size: return {attributes_.offsets.front(), node_.dtype()};
      case Op::Iota: return {at[node_.axis()], node_.dtype()};
      case Op::Materialise:
      case Op::Reshape: return (*inputs_[0])[position];
      case Op::Permute: return read(0, pick(at, inverse_permutation(attributes_.axes)));
      case Op::Concat: return concat(at);
      case Op::Gather: return gather(at);
      case Op::Reduce: return reduce(at, pick(input_shapes_[0], attributes_.axes));
      case Op::Scan: return scan(at, done);
      default: return remapped(at);
    }
  }

 private:
  const Element& read(size_t input, const Shape& at) const {
    const std::optional<int64_t> position = position_of(at, input_shapes_[input]);
    ensure(position.has_value(), "a view reads outside its input");
    return (*inputs_[input])[*position];
  }

  /// Expand, Slice and Pad map each coordinate independently of the others.
  Element remapped(Shape at) const {
    const Shape& from = input_shapes_[0];
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (node_.op() == Op::Expand) {
        at[axis] %= from[axis];
      } else if (node_.op() == Op::Slice) {
        at[axis] = decide_value(attributes_.offsets[axis]) + at[axis] * attributes_.steps[axis];
      } else {
        at[axis] -= decide_value(attributes_.offsets[axis]);
      }
    }
    if (node_.op() == Op::Pad && !position_of(at, from)) return Element(attributes_.scalar);
    return read(0, at);
  }

  Element concat(Shape at) const {
    size_t piece = 0;
    for (const int axis = node_.axis(); at[axis] >= input_shapes_[piece][axis]; ++piece) {
      at[axis] -= input_shapes_[piece][axis];
    }
    return read(piece, at);
  }

  Element gather(Shape at) const {
    const auto first = at.begin() + node_.axis();
    const auto last = first + node_.input(1)->rank();
    const int64_t index = read(1, Shape(first, last)).scalar().as_int();
    const int64_t extent = input_shapes_[0][node_.axis()];
    if (index < -extent || index >= extent) {
      fail(ErrorKind::InvalidArgument, "index {} is out of range for an axis of size {}", index,
           extent);
    }
    at.insert(at.erase(first, last), index < 0 ? index + extent : index);
    return read(0, at);
  }

  Element scan(Shape at, const Elements& done) const {
    const Element& own = read(0, at);
    if (at[node_.axis()]-- == 0) return own;
    const Element& total = done[position_of(at, shape_).value()];
    return onnx::apply(attributes_.combiner, node_.dtype(), Elements{total, own});
  }

  /// Combines the input's first `extents` elements along the node's axes.
  Element reduce(Shape at, const Shape& extents) const {
    const Op combiner = attributes_.combiner;
    Element total(ir::identity_of(combiner, node_.dtype()));
    const int64_t count = decide_value(product(to_dims(extents)));
    for (int64_t i = 0; i < count; ++i) {
      const Shape along = coordinates_of(i, extents);
      for (size_t k = 0; k < along.size(); ++k) at[attributes_.axes[k]] = along[k];
      total = onnx::apply(combiner, node_.dtype(), Elements{total, read(0, at)});
    }
    return total;
  }

  const ir::Node& node_;
  const ir::Attributes& attributes_;
  Shape shape_;
  std::span<const Elements* const> inputs_;
  std::vector<Shape> input_shapes_;
};

}  // namespace

Element::Element(const Dim& size, DType dtype)
    : number_(Scalar(size.constant().value_or(0)).to(dtype)), size_(size.constant() ? 0 : size) {}

Element Element::from_bits(const Dim& bits, DType dtype) {
  if (bits.constant()) return Element(Scalar(std::bit_cast<double>(bits.offset())).to(dtype));
  Element element(bits, dtype);
  element.is_bits_ = true;
  return element;
}

Dim Element::bits() const {
  if (is_bits_) return size_;
  return is_symbolic() ? bits_of_whole(size_) : std::bit_cast<int64_t>(number_.as_double());
}

bool Element::is_whole() const {
  if (is_symbolic()) return !is_bits_;
  const int64_t number = number_.as_int();
  return whole_range_of(dtype()).contains(Interval::point(number)) &&
         Scalar(number).to(dtype()) == number_;
}

Scalar Element::scalar() const {
  if (is_symbolic()) decide_value(size_);
  return number_;
}

bool is_computable(Op op) {
  constexpr Op kOthers[] = {Op::Const,  Op::Size,  Op::Iota,       Op::Reshape, Op::Permute,
                            Op::Expand, Op::Slice, Op::Pad,        Op::Concat,  Op::Gather,
                            Op::Reduce, Op::Scan,  Op::Materialise};
  return ir::is_elementwise(op) || std::ranges::count(kOthers, op) != 0;
}

Elements compute_elements(const ir::Node& node, std::span<const Elements* const> inputs) {
  const Computation computation(node, inputs);
  const int64_t count = decide_value(node.element_count());
  Elements elements;
  elements.reserve(count);
  for (int64_t i = 0; i < count; ++i) elements.push_back(computation.next(elements));
  return elements;
}

}  // namespace weft::onnx
