// The ops of the graph IR, their semantics, and a table of their traits.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::ir {

/// What a node computes. The comments name the Attributes that each op reads, or its property.
enum class Op : uint8_t {
  // Leaves.
  Input,   // Run-time argument number `index`.
  Weight,  // Load-time constant number `index`.
  Folded,  // Constant number `index` of those folded from weights at load time.
  Const,   // `scalar` in every element.
  Size,    // The value of `offsets[0]` in every element.
  Iota,    // Each element's coordinate along `axes[0]`.

  // Elementwise; all inputs have the node's shape. Integers wrap. Floats follow IEEE 754.
  Cast,     // As Scalar::to.
  Bitcast,  // The same bits, in another type of the same width.
  Detach,   // The identity, but stops gradients.
  Neg,
  Abs,
  Not,  // Logical on Bool, bitwise on integers; so are And, Or and Xor.
  Exp,
  Log,
  Sqrt,
  Sin,
  Cos,
  Tanh,
  Erf,
  Floor,
  Ceil,
  Round,  // Halves go to even.
  IsNan,
  Add,
  Sub,
  Mul,
  Div,  // Integers truncate, and give zero for a zero divisor.
  Rem,  // Has the dividend's sign. Integers give zero for a zero divisor.
  Pow,  // As C's pow; integers are exact, and negative powers truncate.
  Min,  // NaN if either operand is; so is Max.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,    // Counts outside the type's width shift every bit out.
  ShiftRight,   // Signed types fill with their sign.
  ExtractBits,  // (x, offset, count) on uint8: `(x >> offset) & ((1 << count) - 1)`.
  Equal,
  Less,
  LessEqual,
  Select,

  // Views.
  Reshape,
  Permute,  // Axis i of the result is axis `axes[i]` of the input.
  Expand,   // Repeats axes of extent one; the rank stays.
  Slice,    // Coordinate c reads `offsets + c * steps`. Steps may be negative.
  Pad,      // The input lies at `offsets`, surrounded by `scalar`.
  Concat,   // Along `axes[0]`.
  Window,   // Appends one axis for each of `axes`: position p, tap t reads `p*steps + t*dilations`.

  Gather,       // (data, indices) along `axes[0]`, as ONNX's. An index out of range is an error.
  Reduce,       // Reduces `axes` with `combiner`; they stay, with extent one.
  Scan,         // Inclusive running `combiner` along `axes[0]`.
  Recurrence,   // (a, b) along `axes[0]`: h[t] = a[t] * h[t - 1] + b[t], from h[-1] = 0.
  Materialise,  // Its input, stored in row-major order.
  Custom,       // What a user's shader writes; see graph/ir/custom.h.

  // Composites; graph/ops/decompose.h defines each in terms of the ops above.
  MatMul,      // [batch..., M, K] by [batch..., K, N]; see also packed_matmul.h, grouped.h.
  Conv,        // Padded [N, C, size...] by [O, C / groups, taps...], with `steps` and `dilations`.
  Softmax,     // Over `axes`.
  Normalise,   // To zero mean and unit variance over `axes`, with `scalar` added to the variance.
  Attention,   // See graph/ops/attention.h.
  Rotary,      // See graph/ops/rotary.h.
  Dequantise,  // See graph/ops/quantised.h.
  ArgSort,     // Int32 positions of the first elements of each row, in a SortOrder.
  Update,      // (base, patch, start) along `axes[0]`; see graph/ops/update.h.
  Scatter,     // [B, N, W], with the rows at int32 [B, U] updated from [B, U, W] by `combiner`.

  // Composites that the reference evaluator defines, and that have no gradient.
  Rnn,             // See graph/ops/recurrent.h.
  DeltaRule,       // See graph/ops/recurrent.h.
  SortStages,      // See graph/ops/sorting_network.h.
  ReduceSegments,  // See graph/ops/scatter.h.
  Transform,       // See graph/ops/winograd.h.
  WinogradOutput,  // See graph/ops/winograd.h.
};

constexpr int kOpCount = static_cast<int>(Op::WinogradOutput) + 1;

enum class OpClass : uint8_t { Leaf, Elementwise, View, Other, Composite };

/// The element types that an op takes.
enum class Domain : uint8_t { Any, Number, Float, Integer, Bits };

struct OpInfo {
  Op op;
  std::string_view name;
  OpClass op_class;
  int arity;  // Negative if any number of inputs will do.
  Domain domain = Domain::Any;
  int cost = 0;  // Roughly, in instructions for each element.
  bool commutative = false;
  bool predicate = false;  // The result is Bool.
};

const OpInfo& info(Op op);

inline bool is_elementwise(Op op) { return info(op).op_class == OpClass::Elementwise; }
/// Whether the op is a leaf whose elements lie in a buffer.
inline bool is_argument(Op op) { return op == Op::Input || op == Op::Weight || op == Op::Folded; }
inline bool is_view(Op op) { return info(op).op_class == OpClass::View; }

}  // namespace weft::ir
