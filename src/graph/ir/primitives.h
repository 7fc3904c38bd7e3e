// Checked constructors of the primitive ops. They neither broadcast nor promote, and axes are
// non-negative; graph/ops/ops.h has the NumPy-like forms. A no-op view returns its input.
#pragma once

#include <array>

#include "graph/ir/node.h"

namespace weft::ir {

Value input(int64_t index, DType dtype, Dims shape);
Value weight(int64_t index, DType dtype, Dims shape);
Value full(Dims shape, const Scalar& value);
Value full(Dims shape, const Dim& value, DType dtype);
/// `value` in the type and shape of `like`.
Value full_like(const Value& like, const Scalar& value);
Value iota(Dims shape, int axis, DType dtype);

Value cast(const Value& x, DType dtype);
/// Between types of one width, neither of them Bool.
Value bitcast(const Value& x, DType dtype);
Value elementwise(Op op, Values inputs);

Value reshape(const Value& x, Dims shape);
Value permute(const Value& x, std::vector<int> axes);
Value expand(const Value& x, Dims shape);
/// `shape[i]` elements along each axis i, the first at `starts[i]`, `steps[i]` apart.
Value slice(const Value& x, Dims starts, std::vector<int64_t> steps, Dims shape);
/// `before` and `after` are not negative.
Value pad(const Value& x, Dims before, const Dims& after, const Scalar& fill);
Value concat(Values pieces, int axis);
/// Each of `axes` becomes the window's position, and an axis of `taps` is appended for it.
Value window(const Value& x, std::vector<int> axes, const Dims& taps, std::vector<int64_t> steps,
             std::vector<int64_t> dilations);

/// The property of a Gather node: which error an index out of range reports.
enum class Lookup : uint8_t {
  Gather,
  Unchecked,  // The indices are known to be in range.
  Scatter,    // The gather only checks a scatter's indices.
  Element,    // The gather only checks that elements fit a type of few bits.
};

inline std::string_view describe(Lookup value) {
  return std::array{"checked", "unchecked", "scatter check", "element check"}.at(
      static_cast<size_t>(value));
}

/// Negative indices count from the end.
Value gather(const Value& data, const Value& indices, int axis, Lookup lookup = Lookup::Gather);
/// A gather from the first axis. The caller guarantees that every index is in range.
Value gather_unchecked(const Value& data, const Value& indices);
bool is_unchecked_gather(const Node& node);
/// The error message for an index out of range.
std::string describe_fault(const Node& gather);
Value reduce(Op combiner, const Value& x, std::vector<int> axes);
Value scan(Op combiner, const Value& x, int axis);
/// `h[t] = a[t] * h[t - 1] + b[t]` along `axis`, from zero.
Value recurrence(const Value& a, const Value& b, int axis);
Value materialise(const Value& x);

/// The property of a Materialise of weights that are in their final form: whatever is computed from
/// them is left to the kernels that read them, and is not folded.
struct StoredForm {
  bool is_final = false;

  bool operator==(const StoredForm&) const = default;
};
inline std::string describe(StoredForm /*form*/) { return "final"; }

Value in_stored_form(const Value& weights);

/// `x` before it was broadcast: of the same rank, with extent one on the axes that repeat.
Value unbroadcast(const Value& x);

/// The identity element of `combiner`.
Scalar identity_of(Op combiner, DType dtype);

/// A value's type and shape for messages, as "float32[2, 3]".
std::string type_of(const Value& x);

/// Throws unless `op` is defined for `x`'s element type.
void check_domain(Op op, const Value& x);

}  // namespace weft::ir
