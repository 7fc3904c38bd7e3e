#include "compile/random_graph.h"

#include <random>

#include "ops/attention.h"
#include "ops/composites.h"

namespace weft::testing {
namespace {

using ir::Op;
using ir::Value;

constexpr int64_t kMostElements = 6000;

/// Each random choice is a statement of its own, or in braces: the order in which a call's
/// arguments are evaluated differs between compilers.
class Generator {
 public:
  explicit Generator(uint64_t seed)
      : engine_(seed),
        dtype_(one_of({DType::F32, DType::F32, DType::F32, DType::F32, DType::F32, DType::I32,
                       DType::I64, DType::I8})),
        symbolic_(below(3) == 0) {
    symbols_ = {arguments_.size("n", {2, 40}, 2 + below(9)),
                4 * arguments_.size("m", {1, 16}, 1 + below(3))};
  }

  RandomGraph generate() && {
    Dims first = shape(1 + below(4));
    while (product(first).typical() > kMostElements) first.pop_back();
    values_.push_back(arguments_.input(first, dtype_));
    for (const size_t count = 3 + below(22); values_.size() < count;) {
      try {
        add(step(below(3) == 0 ? any_value() : values_.back()));
      } catch (const UndecidedSize&) {
        continue;  // The op does not fit every value of the symbols.
      }
    }
    ir::Graph graph{{values_.back()}};
    for (int extra = below(4); extra > 0; --extra) graph.outputs.push_back(any_value());
    for (const Value& node : ir::topological_order(graph.outputs)) {
      for (size_t i = 0; node->op() == Op::Input && i < graph.outputs.size(); ++i) {
        if (node->shape() != graph.outputs[i]->shape() || below(2) == 0) continue;
        graph.donations.push_back({node->attributes().index, i});
        break;
      }
    }
    return {std::move(arguments_), std::move(graph)};
  }

 private:
  int below(size_t count) { return static_cast<int>(engine_() % count); }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  Value any_value() { return values_[below(values_.size())]; }

  Dim extent() {
    if (symbolic_ && below(4) == 0) return symbols_[below(2)];
    return below(12) == 0 ? one_of({64, 67, 260}) : one_of({1, 2, 3, 4, 4, 5, 8, 12, 17});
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
    axes.resize(below(3) == 0 ? 1 + below(axes.size()) : 1);
    return axes;
  }

  Value leaf(const Dims& extents) {
    if (is_static(extents) && below(3) == 0) return arguments_.weight(extents, dtype_);
    return arguments_.input(extents, dtype_);
  }

  /// An earlier value in this shape, if one has as many elements; else a leaf that broadcasts to
  /// it.
  Value partner(Dims extents) {
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Value earlier = any_value();
      if (earlier->element_count() == product(extents)) return ir::reshape(earlier, extents);
    }
    const Dims whole = extents;
    for (Dim& each : extents) each = below(4) == 0 ? 1 : each;
    return ir::expand(leaf(extents), whole);
  }

  void add(const Value& x) {
    if (!x || x->rank() > 5 || x->element_count().typical() > kMostElements) return;
    values_.push_back(x->rank() == 0 ? ir::reshape(x, {1}) : x);
  }

  /// Keeps a sum of many floats from growing, and its rounding errors with it.
  Value tamed(const Value& x) { return is_float(dtype_) && below(4) > 0 ? ops::mul(x, 0.1) : x; }

  Value step(const Value& x) {
    const int kind = below(20);
    if (kind < 7) return view(x, below(x->rank()));
    return kind < 14 ? arithmetic(x) : anchor(x);
  }

  Value view(const Value& x, int axis) {
    const Dim& length = x->dim(axis);
    switch (below(10)) {
      case 0:
      case 1: return ir::permute(x, shuffled_axes(x->rank()));
      case 2: return ir::reshape(x, pick(x->shape(), shuffled_axes(x->rank())));
      case 3: return regroup(x, axis);
      case 4: {
        const int start = below(length.bounds().min);
        const int stride = one_of({1, 1, 1, 2, 3, -1});
        const Dim count = stride < 0 ? start + 1 : ceil_div(length - start, stride);
        return ops::narrow(x, axis, start, below(2) == 0 ? count : ceil_div(count, 2), stride);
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
          if (below(2) == 0) extents[axis] = extent();
          pieces.push_back(partner(extents));
        }
        return ir::concat(pieces, axis);
      }
      case 7: {
        Dims extents = x->shape();
        extents.insert(extents.begin() + axis, extent());
        return ir::expand(ops::unsqueeze(x, axis), extents);
      }
      case 8: {
        const Value any = arguments_.input(shape(below(3)), one_of({DType::I32, DType::I64}));
        return ir::gather(x, ops::apply(Op::Rem, {any, ir::full({}, length, any->dtype())}), axis);
      }
      default: return ir::materialise(x);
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

  Value arithmetic(const Value& x) {
    switch (below(8)) {
      case 0: return ops::apply(is_float(dtype_) ? Op::Tanh : Op::Not, {x});
      case 1: return ops::apply(one_of({Op::Neg, Op::Abs}), {x});
      case 2: {
        // The condition is on exact values, so that rounding cannot change it.
        const Value keep = below(2) == 0
                               ? arguments_.input(x->shape(), DType::Bool)
                               : ops::less(ir::iota(x->shape(), below(x->rank()), DType::I64), 2);
        return ops::where(keep, x, partner(x->shape()));
      }
      case 3: {
        const Op op = one_of({Op::Add, Op::Sub, Op::Mul});
        return ops::apply(op, {x, one_of({0, 1, 2})});
      }
      default: {
        const Op op = one_of({Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max});
        return ops::apply(op, {x, partner(x->shape())});
      }
    }
  }

  Value anchor(const Value& x) {
    const Op combiner = one_of({Op::Add, Op::Min, Op::Max});
    const std::vector<int> axes = some_axes(x);
    switch (below(is_float(dtype_) ? 11 : 8)) {
      case 0: return tamed(ops::reduce(combiner, x, axes, below(2) == 0));
      case 1: return ops::sub(x, tamed(ops::reduce(combiner, x, axes, true)));
      case 2: return tamed(ir::scan(combiner, x, axes[0]));
      case 3: return tamed(ops::matmul(x, partner({x->dim(-1), extent()})));
      case 4: return x->rank() < 2 ? x : tamed(ops::matmul(ops::swap_axes(x, -1, -2), x));
      case 5:
      case 6:
      case 7: return x->rank() < 3 ? nullptr : slide(x);
      case 8: return ops::softmax(x, axes);
      case 9: return ops::normalise(x, axes, 0.25);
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
    if (below(4) == 0) return ops::pool(Op::Max, x, taps, sliding);
    int64_t groups = one_of<int64_t>({1, 1, 2, x->dim(1).constant().value_or(1)});
    if (!x->dim(1).divisible_by(groups)) groups = 1;
    taps.insert(taps.begin(), {groups * one_of({1, 1, 4, 5}), x->dim(1) / groups});
    return tamed(ops::conv(x, leaf(taps), sliding, groups));
  }

  Value attend(const Value& queries) {
    constexpr int64_t kLargestHead = 96;  // A tiling that a test forces must still fit.
    if (queries->dim(-1).typical() > kLargestHead) return nullptr;
    Dims extents = queries->shape();
    const Dim keys = extents[extents.size() - 2] = extent();
    ops::Attention parts{queries, partner(extents), partner(extents)};
    parts.scale = 0.25;
    if (below(2) == 0) parts.bias = partner({queries->dim(-2), keys});
    if (below(2) == 0) parts.keep = ops::causal_mask(queries->dim(-2), keys);
    return ops::attention(parts);
  }

  std::mt19937_64 engine_;
  DType dtype_;
  bool symbolic_;
  Arguments arguments_;
  Dims symbols_;
  ir::Values values_;
};

}  // namespace

RandomGraph random_graph(uint64_t seed) { return Generator(seed).generate(); }

}  // namespace weft::testing
