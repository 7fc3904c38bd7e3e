#include "graph/ir/op.h"

#include <array>

namespace weft::ir {
namespace {

using enum OpClass;
using enum Domain;

constexpr bool kCommutative = true;
constexpr bool kOrdered = false;
constexpr bool kPredicate = true;

constexpr auto kTable = std::to_array<OpInfo>({
    {Op::Input, "input", Leaf, 0},
    {Op::Weight, "weight", Leaf, 0},
    {Op::Folded, "folded", Leaf, 0},
    {Op::Const, "const", Leaf, 0},
    {Op::Size, "size", Leaf, 0},
    {Op::Iota, "iota", Leaf, 0},
    {Op::Cast, "cast", Elementwise, 1, Any, 1},
    {Op::Bitcast, "bitcast", Elementwise, 1, Number, 1},
    {Op::Detach, "detach", Elementwise, 1},
    {Op::Neg, "neg", Elementwise, 1, Number, 1},
    {Op::Abs, "abs", Elementwise, 1, Number, 1},
    {Op::Not, "not", Elementwise, 1, Bits, 1},
    {Op::Exp, "exp", Elementwise, 1, Float, 4},
    {Op::Log, "log", Elementwise, 1, Float, 12},
    {Op::Sqrt, "sqrt", Elementwise, 1, Float, 4},
    {Op::Sin, "sin", Elementwise, 1, Float, 20},
    {Op::Cos, "cos", Elementwise, 1, Float, 20},
    {Op::Tanh, "tanh", Elementwise, 1, Float, 16},
    {Op::Erf, "erf", Elementwise, 1, Float, 20},
    {Op::Floor, "floor", Elementwise, 1, Float, 1},
    {Op::Ceil, "ceil", Elementwise, 1, Float, 1},
    {Op::Round, "round", Elementwise, 1, Float, 1},
    {Op::IsNan, "is_nan", Elementwise, 1, Float, 1, kOrdered, kPredicate},
    {Op::Add, "add", Elementwise, 2, Number, 1, kCommutative},
    {Op::Sub, "sub", Elementwise, 2, Number, 1},
    {Op::Mul, "mul", Elementwise, 2, Number, 1, kCommutative},
    {Op::Div, "div", Elementwise, 2, Number, 4},
    {Op::Rem, "rem", Elementwise, 2, Number, 20},
    {Op::Pow, "pow", Elementwise, 2, Number, 20},
    {Op::Min, "min", Elementwise, 2, Any, 1, kCommutative},
    {Op::Max, "max", Elementwise, 2, Any, 1, kCommutative},
    {Op::And, "and", Elementwise, 2, Bits, 1, kCommutative},
    {Op::Or, "or", Elementwise, 2, Bits, 1, kCommutative},
    {Op::Xor, "xor", Elementwise, 2, Bits, 1, kCommutative},
    {Op::ShiftLeft, "shift_left", Elementwise, 2, Integer, 1},
    {Op::ShiftRight, "shift_right", Elementwise, 2, Integer, 1},
    {Op::ExtractBits, "extract_bits", Elementwise, 3, Integer, 2},
    {Op::Equal, "equal", Elementwise, 2, Any, 1, kCommutative, kPredicate},
    {Op::Less, "less", Elementwise, 2, Any, 1, kOrdered, kPredicate},
    {Op::LessEqual, "less_equal", Elementwise, 2, Any, 1, kOrdered, kPredicate},
    {Op::Select, "select", Elementwise, 3, Any, 1},
    {Op::Reshape, "reshape", View, 1},
    {Op::Permute, "permute", View, 1},
    {Op::Expand, "expand", View, 1},
    {Op::Slice, "slice", View, 1},
    {Op::Pad, "pad", View, 1},
    {Op::Concat, "concat", View, -1},
    {Op::Window, "window", View, 1},
    {Op::Gather, "gather", Other, 2, Any, 4},
    {Op::Reduce, "reduce", Other, 1},
    {Op::Scan, "scan", Other, 1},
    {Op::Recurrence, "recurrence", Other, 2, Float},
    {Op::Materialise, "materialise", Other, 1},
    {Op::Custom, "custom", Other, -1},
    {Op::MatMul, "matmul", Composite, -1, Number},
    {Op::Conv, "conv", Composite, 2, Number},
    {Op::Softmax, "softmax", Composite, 1, Float},
    {Op::Normalise, "normalise", Composite, 1, Float},
    {Op::Attention, "attention", Composite, -1, Float},
    {Op::Rotary, "rotary", Composite, 3, Float},
    {Op::Dequantise, "dequantise", Composite, -1},
    {Op::ArgSort, "argsort", Composite, 1},
    {Op::Update, "update", Composite, 3},
    {Op::Scatter, "scatter", Composite, 3},
    {Op::Rnn, "rnn", Composite, 3, Float},
    {Op::DeltaRule, "delta_rule", Composite, -1, Float},
    {Op::SortStages, "sort_stages", Composite, 1},
    {Op::ReduceSegments, "reduce_segments", Composite, -1},
    {Op::Transform, "transform", Composite, 1, Float},
    {Op::WinogradOutput, "winograd_output", Composite, 3, Float},
});

constexpr bool table_follows_enum() {
  for (size_t i = 0; i < kTable.size(); ++i) {
    if (static_cast<size_t>(kTable[i].op) != i) return false;
  }
  return kTable.size() == kOpCount;
}
static_assert(table_follows_enum());

}  // namespace

const OpInfo& info(Op op) { return kTable[static_cast<size_t>(op)]; }

}  // namespace weft::ir
