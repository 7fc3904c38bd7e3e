#include "compiler/random/generator.h"

#include <random>

#include "compiler/random/conditioning.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rotary.h"
#include "graph/ops/scatter.h"
#include "graph/ops/sort.h"
#include "graph/ops/update.h"

namespace weft::testing {
namespace {

using ir::Op;
using ir::Value;

constexpr int64_t kMaxElements = 6000;
constexpr int kTypeCount = static_cast<int>(DType::F64) + 1;

/// Each random choice is a statement of its own, or in braces: the order in which a call's
/// arguments are evaluated differs between compilers. A step gives null if it does not apply.
class Generator {
 public:
  explicit Generator(uint64_t seed)
      : engine_(seed), symbolic_(one_in(3)), has_empty_axes_(one_in(6)) {
    symbols_ = {arguments_.size("n", {2, 40}, 2 + below(9)),
                4 * arguments_.size("m", {1, 16}, 1 + below(3)),
                arguments_.size("z", {0, 6}, one_of({0, 0, 1, 3}))};
  }

  RandomGraph generate() && {
    const size_t count = 3 + below(20);
    for (int attempt = 0; attempt < 200 && values_.size() < count; ++attempt) {
      try {
        add(values_.empty() ? first() : step(subject()));
      } catch (const Error& error) {
        // The op does not take this type or shape, or not for every value of the symbols.
        if (error.kind() != ErrorKind::InvalidArgument &&
            !dynamic_cast<const UndecidedSize*>(&error))
          throw;
      }
    }
    ir::Graph graph{{values_.back()}};
    for (int extra = below(4); extra > 0; --extra) graph.outputs.push_back(any_value());
    if (one_in(3)) assign(graph);
    donate(graph);
    std::vector<double> tolerances;
    for (const Value& output : graph.outputs) tolerances.push_back(conditioning_.tolerance(output));
    return {std::move(arguments_), std::move(graph), std::move(tolerances)};
  }

 private:
  int below(size_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(size_t count) { return below(count) == 0; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  Value any_value() { return values_[below(values_.size())]; }
  DType any_type() { return one_in(3) ? DType::F32 : static_cast<DType>(below(kTypeCount)); }
  int64_t count_of(const Dims& extents) const {
    return product(extents).evaluate(arguments_.sizes());
  }
  /// A kernel is chosen for the typical size, and runs on the actual one.
  bool is_small(const Dims& extents) const {
    return std::max(product(extents).typical(), count_of(extents)) <= kMaxElements;
  }

  /// Mostly the latest value, so that graphs are deep; but little follows from an empty one.
  Value subject() {
    return one_in(count_of(values_.back()->shape()) == 0 ? 2 : 4) ? any_value() : values_.back();
  }

  Dim extent() {
    if (has_empty_axes_ && one_in(8)) return symbolic_ ? symbols_[2] : 0;
    if (symbolic_ && one_in(4)) return symbols_[below(2)];
    return one_in(10) ? one_of({33, 64, 67, 260}) : one_of({1, 2, 3, 4, 4, 5, 7, 8, 12, 17});
  }

  Dims shape(int rank) {
    Dims extents(rank);
    for (Dim& each : extents) each = extent();
    return extents;
  }

  std::vector<int> shuffled_axes(int rank) {
    std::vector<int> axes = axis_range(0, rank);
    for (int i = 1; i < rank; ++i) std::swap(axes[i], axes[below(i + 1)]);
    return axes;
  }

  std::vector<int> some_axes(const Value& x) {
    std::vector<int> axes = shuffled_axes(x->rank());
    axes.resize(one_in(3) ? 1 + below(axes.size()) : 1);
    return axes;
  }

  Value leaf(const Dims& extents, DType dtype) {
    if (count_of(extents) > 10 * kMaxElements) throw Error(ErrorKind::InvalidArgument, "too large");
    Draw draw{one_in(is_float(dtype) ? 8 : 2) ? Spread::Fine : Spread::Coarse, below(1000)};
    if (one_in(is_float(dtype) ? 16 : 4)) draw.spread = Spread::Extreme;
    if (is_static(extents) && one_in(3)) return arguments_.weight(extents, dtype, draw);
    return arguments_.input(extents, dtype, draw);
  }

  Value first() {
    Dims extents = shape(1 + below(4));
    while (!is_small(extents)) extents.pop_back();
    return leaf(extents, any_type());
  }

  /// An earlier value in this shape, if one has as many elements; else a leaf that broadcasts to
  /// it.
  Value partner(Dims extents, DType dtype) {
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Value earlier = any_value();
      if (earlier->element_count() != product(extents)) continue;
      return ir::cast(ir::reshape(earlier, extents), dtype);
    }
    if (!extents.empty() && dtype != DType::Bool && one_in(12)) {
      const int axis = below(extents.size());
      return one_in(3) ? ir::full(extents, extents[axis], dtype) : ir::iota(extents, axis, dtype);
    }
    // Only of a leaf, since the sign of a computed zero may differ.
    if ((dtype == DType::I32 || dtype == DType::U32) && one_in(8)) {
      return ir::bitcast(leaf(extents, DType::F32), dtype);
    }
    const Dims whole = extents;
    for (Dim& each : extents) each = one_in(4) ? 1 : each;
    return ir::expand(leaf(extents, dtype), whole);
  }

  Value partner(const Value& x) { return partner(x->shape(), x->dtype()); }

  /// Indices from `-length` up to `length`.
  Value indices(const Dims& extents, const Dim& length) {
    const Value any = partner(extents, one_of({DType::I32, DType::I64}));
    return ops::apply(Op::Rem, {any, ir::full({}, length, any->dtype())});
  }

  void add(const Value& x) {
    if (!x || x->rank() > 5 || !is_small(x->shape())) return;
    const Value kept = x->rank() == 0 ? ir::reshape(x, {1}) : x;
    if (conditioning_.admits(kept)) values_.push_back(kept);
  }

  /// Adds an output that is the next value of an input, as an optimiser's step is.
  void assign(ir::Graph& graph) {
    const Value change = any_value();
    Value old = arguments_.input(change->shape(), change->dtype(), {Spread::Coarse, below(1000)});
    for (const Value& node : ir::topological_order(graph.outputs)) {
      if (node->op() == Op::Input && node->element_count() == change->element_count()) old = node;
    }
    const Op op = old->dtype() == DType::Bool ? Op::Xor : one_of({Op::Add, Op::Max});
    const Value next =
        ops::apply(op, {old, ir::cast(ir::reshape(change, old->shape()), old->dtype())});
    if (conditioning_.admits(next)) graph.outputs.push_back(next);
  }

  void donate(ir::Graph& graph) {
    std::vector<bool> taken(graph.outputs.size());
    for (const Value& node : ir::topological_order(graph.outputs)) {
      for (size_t i = 0; node->op() == Op::Input && i < graph.outputs.size(); ++i) {
        if (taken[i] || ir::type_of(node) != ir::type_of(graph.outputs[i]) || one_in(4)) continue;
        graph.donations.push_back({node->attributes().index, i});
        taken[i] = true;
        break;
      }
    }
  }

  Value step(const Value& x) {
    const int axis = below(x->rank());
    const int kind = below(20);
    if (kind < 6) return view(x, axis);
    if (kind < 13) return arithmetic(x);
    return kind < 15 ? move(x, axis) : anchor(x, axis);
  }

  Value view(const Value& x, int axis) {
    const Dim& length = x->dim(axis);
    switch (below(10)) {
      case 0:
      case 1: return ir::permute(x, shuffled_axes(x->rank()));
      case 2: return ir::reshape(x, pick(x->shape(), shuffled_axes(x->rank())));
      case 3: return regroup(x, axis);
      case 4: {
        const int start =
            below(std::max<int64_t>(length.bounds().min + (has_empty_axes_ ? 1 : 0), 1));
        const int stride = one_of({1, 1, 1, 2, 3, -1, -2});
        if (stride < 0 && start == length.bounds().min) return nullptr;
        const Dim count = stride < 0 ? start / -stride + 1 : ceil_div(length - start, stride);
        return ops::narrow(x, axis, start, one_in(2) ? count : ceil_div(count, 2), stride);
      }
      case 5: {
        std::array<Dims, 2> pads{Dims(x->rank()), Dims(x->rank())};
        for (Dims& side : pads) side[axis] = one_of({0, 1, 2, 4});
        return ir::pad(x, pads[0], pads[1], below(2));
      }
      case 6: {
        ir::Values pieces{x};
        for (int more = one_of({1, 1, 2, 9}); more > 0; --more) {
          Dims extents = x->shape();
          if (one_in(2)) extents[axis] = extent();
          pieces.push_back(partner(extents, x->dtype()));
        }
        return ir::concat(pieces, axis);
      }
      case 7: {
        Dims extents = x->shape();
        extents.insert(extents.begin() + axis, extent());
        return ir::expand(ops::unsqueeze(x, axis), extents);
      }
      case 8: {
        const std::array sliding{1 + below(4), 1 + below(3), 1 + below(2)};
        return ir::window(x, {axis}, {sliding[0]}, {sliding[1]}, {sliding[2]});
      }
      default: return one_in(4) ? ops::detach(x) : ir::materialise(x);
    }
  }

  /// Splits the axis in two, or else joins it with the next.
  Value regroup(const Value& x, int axis) {
    Dims extents = x->shape();
    if (const int factor = one_of({2, 3, 4}); extents[axis].divisible_by(factor)) {
      extents[axis] = extents[axis] / factor;
      extents.insert(extents.begin() + axis + below(2), factor);
    } else if (axis + 1 < x->rank()) {
      extents[axis + 1] = extents[axis + 1] * extents[axis];
      extents.erase(extents.begin() + axis);
    }
    return ir::reshape(x, extents);
  }

  Op unary_op(DType dtype) {
    if (dtype == DType::Bool) return Op::Not;
    if (!is_float(dtype)) return one_of({Op::Neg, Op::Abs, Op::Not});
    return one_of({Op::Neg, Op::Abs, Op::Exp, Op::Log, Op::Sqrt, Op::Sin, Op::Cos, Op::Tanh,
                   Op::Erf, Op::Floor, Op::Ceil, Op::Round, Op::IsNan});
  }

  Op binary_op(DType dtype) {
    if (dtype == DType::Bool) return one_of({Op::And, Op::Or, Op::Xor, Op::Min, Op::Max});
    if (one_in(5)) return one_of({Op::Div, Op::Rem, Op::Pow});
    if (!is_float(dtype) && one_in(3)) {
      return one_of({Op::And, Op::Or, Op::Xor, Op::ShiftLeft, Op::ShiftRight});
    }
    return one_of({Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max});
  }

  Value arithmetic(const Value& x) {
    switch (below(12)) {
      case 0:
      case 1: {
        const Op op = unary_op(x->dtype());
        const bool needs_positive = op == Op::Log || op == Op::Sqrt;
        return ops::unary(op, needs_positive ? ops::add(ops::unary(Op::Abs, x), 0.25) : x);
      }
      case 2:
      case 3: return ir::cast(x, any_type());
      case 4: {
        const Op op = one_of({Op::Equal, Op::Less, Op::LessEqual});
        const Value holds = ops::apply(op, {x, partner(x)});
        return one_in(3) ? holds : ops::where(holds, x, partner(x));
      }
      case 5: {
        const Value keep = one_in(2)
                               ? partner(x->shape(), DType::Bool)
                               : ops::less(ir::iota(x->shape(), below(x->rank()), DType::I64), 2);
        return ops::where(keep, x, partner(x));
      }
      case 6:
      case 7: {
        const Op op = binary_op(x->dtype());
        const int number = one_of({0, 1, 2, 3, -1, 8});
        return one_in(4) ? ops::apply(op, {number, x}) : ops::apply(op, {x, number});
      }
      default: {
        const Op op = binary_op(x->dtype());
        const Value other = partner(x);
        return one_in(2) ? ops::apply(op, {other, x}) : ops::apply(op, {x, other});
      }
    }
  }

  /// Ops that take elements to places that depend on data.
  Value move(const Value& x, int axis) {
    const Dim& length = x->dim(axis);
    Dims part = x->shape();
    part[axis] = extent();
    switch (below(7)) {
      case 0:
      case 1:
      case 2: return ir::gather(x, indices(shape(below(3)), length), axis);
      case 3:
      case 4: {
        const Op combiner = one_of({ops::kReplace, Op::Add, Op::Add, Op::Mul, Op::Min, Op::Max});
        const Value places = indices(part, length);
        return ops::scatter_elements(x, places, partner(part, x->dtype()), axis, combiner);
      }
      case 5: {
        const Value start =
            arguments_.input({axis > 0 && one_in(2) ? x->dim(0) : 1}, DType::I32, {Spread::Coarse});
        const auto mode = one_of({ops::UpdateMode::Copy, ops::UpdateMode::ClearRest});
        return ops::update(x, partner(part, x->dtype()), start, axis, mode);
      }
      default: {
        const auto order = one_of({ops::SortOrder::Ascending, ops::SortOrder::Descending});
        const ops::Sorted sorted = ops::sort(x, axis, order, one_in(2) ? length : min(length, 2));
        return one_in(2) ? sorted.values : sorted.positions;
      }
    }
  }

  /// Keeps a sum of many floats from growing, and its rounding errors with it.
  Value tamed(const Value& x) { return is_float(x->dtype()) && one_in(2) ? ops::mul(x, 0.125) : x; }

  Value anchor(const Value& x, int axis) {
    const Op combiner = one_of({Op::Add, Op::Add, Op::Add, Op::Mul, Op::Min, Op::Max});
    const std::vector<int> axes = some_axes(x);
    switch (below(is_float(x->dtype()) ? 16 : 11)) {
      case 0:
      case 1: return tamed(ops::reduce(combiner, x, axes, one_in(2)));
      case 2: return ops::sub(x, tamed(ops::reduce(combiner, x, axes, true)));
      case 3: return ops::arg_extremum(one_of({Op::Min, Op::Max}), x, axis, true);
      case 4: return tamed(ir::scan(combiner, x, axis));
      case 5:
      case 6: {
        Dims extents = x->rank() > 2 && one_in(3) ? Dims{x->dim(-3)} : Dims{};
        extents.insert(extents.end(), {x->dim(-1), extent()});
        return tamed(ops::matmul(x, partner(extents, x->dtype())));
      }
      case 7: return x->rank() < 2 ? nullptr : tamed(ops::matmul(ops::swap_axes(x, -1, -2), x));
      case 8:
      case 9:
      case 10: return x->rank() < 3 ? nullptr : slide(x);
      case 11: return ops::softmax(x, axes);
      case 12: return ops::normalise(x, axes, 0.25);
      case 13: return ir::recurrence(partner(x), x, axis);
      case 14: return one_in(2) ? rotate(x) : multiply_by_quantised(x);
      default: return x->rank() < 2 ? nullptr : attend(x);
    }
  }

  /// A convolution or a pool.
  Value slide(const Value& x) {
    ops::Sliding sliding;
    Dims taps;
    for (int axis = 2; axis < x->rank(); ++axis) {
      const int count = 1 + below(3);
      const int dilation = one_of({1, 1, 2});
      const int overhang = (count - 1) * dilation;
      const int before = below(overhang + 1);
      sliding.strides.push_back(one_of({1, 1, 2}));
      sliding.dilations.push_back(dilation);
      sliding.pad_before.emplace_back(before);
      sliding.pad_after.emplace_back(overhang - before);
      taps.emplace_back(count);
    }
    if (one_in(4)) return ops::pool(one_of({Op::Max, Op::Add}), x, taps, sliding);
    int64_t groups = one_of<int64_t>({1, 1, 2, x->dim(1).constant().value_or(1)});
    if (groups == 0 || !x->dim(1).divisible_by(groups)) groups = 1;
    taps.insert(taps.begin(), {groups * one_of({1, 1, 4, 5}), x->dim(1) / groups});
    return tamed(ops::conv(x, leaf(taps, x->dtype()), sliding, groups));
  }

  Value rotate(const Value& x) {
    const Dim pairs = x->dim(-1) / one_of({2, 2, 4});
    const auto layout = one_of({ops::RotaryLayout::Halves, ops::RotaryLayout::Interleaved});
    const Value cosines = partner({pairs}, x->dtype());
    return ops::rotary(x, pairs, cosines, partner({pairs}, x->dtype()), layout);
  }

  Value multiply_by_quantised(const Value& x) {
    const int bits = one_of({2, 4, 8});
    const Dim rows = extent();
    const Dim blocks = ceil_div(x->dim(-1), 16);
    const Value bytes = leaf({rows, blocks * 2 * bits}, DType::U8);
    const Value scales = leaf({rows, blocks}, x->dtype());
    const Value weights =
        one_in(3) ? ir::cast(ops::unpack_codes(bytes, bits, x->dim(-1)), x->dtype())
                  : ops::dequantise_blocks(bytes, scales, nullptr, bits, 16, x->dim(-1));
    return tamed(ops::matmul(x, ops::swap_axes(weights, 0, 1)));
  }

  Value attend(const Value& queries) {
    const DType dtype = queries->dtype();
    Dims extents = queries->shape();
    const Dim keys = extents[extents.size() - 2] = extent();
    const bool is_grouped = extents.size() > 2 && queries->dim(-3).divisible_by(2) && one_in(2);
    if (is_grouped) extents[extents.size() - 3] = queries->dim(-3) / 2;
    ops::Attention parts{queries, partner(extents, dtype)};
    parts.has_grouped_heads = is_grouped;
    if (one_in(3)) parts.softcap = 1.5;
    if (one_in(3)) extents.back() = extent();
    parts.values = partner(extents, dtype);
    parts.scale = 0.25;
    if (one_in(2)) parts.bias = partner({queries->dim(-2), keys}, dtype);
    if (one_in(2)) parts.keep = ops::causal_mask(queries->dim(-2), keys);
    return ops::attention(parts);
  }

  std::mt19937_64 engine_;
  bool symbolic_;
  bool has_empty_axes_;
  Arguments arguments_;
  Conditioning conditioning_{arguments_};
  Dims symbols_;
  ir::Values values_;
};

}  // namespace

RandomGraph random_graph(uint64_t seed) { return Generator(seed).generate(); }

}  // namespace weft::testing
