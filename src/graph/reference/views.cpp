#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "graph/ir/primitives.h"
#include "graph/reference/ops.h"

namespace weft::reference {
namespace {

using ir::Op;

int64_t position_of(const Shape& coordinates, const Strides& strides) {
  return std::inner_product(coordinates.begin(), coordinates.end(), strides.begin(), int64_t{0});
}

/// Reads the operand with other strides.
void restride(const Call& call, ArrayBuilder& result, const Strides& strides, int64_t first = 0) {
  int64_t next = 0;
  for (const int64_t from : positions(call.shape, strides, first)) {
    result.copy(next++, call.operands[0], from);
  }
}

/// Writes `piece` into an array of `shape`, with its first element at `corner`.
void place(ArrayBuilder& result, const Shape& shape, const Array& piece, const Shape& corner) {
  const Strides strides = row_major_strides(shape);
  int64_t next = 0;
  for (const int64_t to : positions(piece.shape(), strides, position_of(corner, strides))) {
    result.copy(to, piece, next++);
  }
}

void pad(const Call& call, ArrayBuilder& result) {
  result.fill(call.node.attributes().scalar);
  place(result, call.shape, call.operands[0], call.offsets);
}

void concat(const Call& call, ArrayBuilder& result) {
  Shape corner(call.shape.size());
  for (const Array& piece : call.operands) {
    place(result, call.shape, piece, corner);
    corner[call.node.axis()] += piece.shape()[call.node.axis()];
  }
}

}  // namespace

void evaluate_view(const Call& call, ArrayBuilder& result) {
  const ir::Attributes& attributes = call.node.attributes();
  const Shape& source = call.operands[0].shape();
  Strides strides = row_major_strides(source);
  switch (call.node.op()) {
    case Op::Reshape: return result.copy(0, call.operands[0], 0, result.size());
    case Op::Pad: return pad(call, result);
    case Op::Concat: return concat(call, result);
    case Op::Permute: return restride(call, result, pick(strides, attributes.axes));
    case Op::Expand:
      for (size_t axis = 0; axis < source.size(); ++axis) {
        if (source[axis] == 1) strides[axis] = 0;
      }
      return restride(call, result, strides);
    case Op::Slice: {
      const int64_t first = position_of(call.offsets, strides);
      for (size_t axis = 0; axis < source.size(); ++axis) strides[axis] *= attributes.steps[axis];
      return restride(call, result, strides, first);
    }
    case Op::Window:
      for (size_t i = 0; i < attributes.axes.size(); ++i) {
        strides.push_back(strides[attributes.axes[i]] * attributes.dilations[i]);
        strides[attributes.axes[i]] *= attributes.steps[i];
      }
      return restride(call, result, strides);
    default: internal_error("not a view");
  }
}

void evaluate_gather(const Call& call, ArrayBuilder& result,
                     const std::vector<std::string>& names) {
  const Array& data = call.operands[0];
  const Array& indices = call.operands[1];
  const int axis = call.node.axis();
  const int64_t extent = data.shape()[axis];
  const int64_t blocks = element_count({data.shape().begin(), data.shape().begin() + axis});
  const int64_t run = row_major_strides(data.shape())[axis];

  if (result.size() == 0) return;
  for (int64_t i = 0; i < indices.size(); ++i) {
    const Scalar index = element(indices, i);
    const int64_t row = index.as_int() + (index.as_double() < 0 ? extent : 0);
    if (row < 0 || row >= extent) {
      const bool is_index = call.node.property<ir::Lookup>() != ir::Lookup::Element;
      fail(ErrorKind::InvalidArgument, "{}{}{}", names.empty() ? "" : join(names, ", ") + ": ",
           ir::describe_fault(call.node),
           is_index ? fmt::format(" (index {}, extent {})", index.to_string(), extent) : "");
    }
    for (int64_t block = 0; block < blocks; ++block) {
      result.copy((block * indices.size() + i) * run, data, (block * extent + row) * run, run);
    }
  }
}

}  // namespace weft::reference
