#include "compiler/random/conditioning.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "graph/ir/primitives.h"
#include "graph/reference/evaluate.h"

namespace weft::testing {
namespace {

using ir::Op;

/// Arithmetic stays below this, so that nothing overflows in any type or any order.
constexpr double kLargest = 3e4;
/// Eight roundings of a float32.
constexpr double kNoise = 0x1p-21;
/// How much of its tolerance the noise may move a value.
constexpr double kMargin = 0.25;

bool is_short_float(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
DType held_type(DType dtype) { return is_short_float(dtype) ? DType::F32 : dtype; }

/// The relative error of storing a float32 in this type.
double storing_error(DType dtype) {
  if (!is_short_float(dtype)) return 0;
  return dtype == DType::F16 ? 0x1p-11 : 0x1p-8;
}

double tolerance_of(DType dtype) { return std::max(1e-4, 16 * storing_error(dtype)); }

/// The narrowest type that a device may round to while it computes the node. Matrix units round the
/// weights of an attention whose operands were widened from float16.
DType rounding_type(const ir::Node& node) {
  if (node.op() != Op::Attention || node.dtype() != DType::F32) return node.dtype();
  const auto is_half = [](const ir::Value& x) { return x->dtype() == DType::F16; };
  const auto has_halves = [&](const ir::Value& operand) {
    return std::ranges::any_of(ir::topological_order({operand}), is_half);
  };
  return std::ranges::all_of(std::span(node.inputs()).first(3), has_halves) ? DType::F16
                                                                            : DType::F32;
}

/// What is known of the size of an array's elements.
struct Magnitudes {
  explicit Magnitudes(const Array& array) {
    constexpr double kFinest = 0x1p-30;
    for (const double x : array.to_vector<double>()) {
      largest = std::isnan(x) ? INFINITY : std::max(largest, std::abs(x));
      while (grain > kFinest && x / grain != std::floor(x / grain)) grain /= 2;
    }
    if (grain <= kFinest) grain = 0;
  }

  double largest = 0;
  double grain = 1;  // All are multiples of it; zero if it is too fine to matter.
};

bool has_combiner(Op op) { return op == Op::Reduce || op == Op::Scan || op == Op::Scatter; }

/// Whether a node makes new floats, rather than choosing among those that it is given.
bool is_arithmetic(const ir::Node& node) {
  const Op op = has_combiner(node.op()) ? node.attributes().combiner : node.op();
  constexpr std::array kChoosing{Op::Cast,   Op::Detach, Op::Neg,        Op::Abs, Op::Floor,
                                 Op::Ceil,   Op::Round,  Op::Min,        Op::Max, Op::Select,
                                 Op::Gather, Op::Update, Op::Materialise};
  return is_float(node.dtype()) && !node.inputs().empty() && !ir::is_view(op) &&
         std::ranges::count(kChoosing, op) == 0;
}

/// Whether the least change of an operand can change the result by much.
bool has_jumps(const ir::Node& node) {
  const Op op = node.op();
  return !is_float(node.dtype()) || op == Op::Floor || op == Op::Ceil || op == Op::Round ||
         op == Op::Rem;
}

/// How many terms go into one element, at most.
double term_count(const ir::Node& node, const SymbolValues& sizes) {
  const Dims& shape = node.input()->shape();
  Dim count = product(pick(shape, node.attributes().axes));
  if (node.op() == Op::Add || node.op() == Op::Sub) count = 2;
  if (node.op() == Op::MatMul || node.op() == Op::Attention) count = shape.back();
  if (node.op() == Op::Conv) count = product(std::span(node.input(1)->shape()).subspan(1));
  if (node.op() == Op::Scatter) count = node.input(1)->dim(1) + 1;
  return static_cast<double>(count.evaluate(sizes));
}

/// How an arithmetic node may round.
struct Rounding {
  bool is_exact = true;
  double scale = 0;  // The size of the intermediate results, whose errors reach every element.
};

/// Nothing, if an intermediate result might not be finite.
std::optional<Rounding> rounding_of(const ir::Node& node, const std::vector<Array>& operands,
                                    const Array& result, const SymbolValues& sizes) {
  const Op op = has_combiner(node.op()) ? node.attributes().combiner : node.op();
  const bool sums = op == Op::Add || op == Op::Sub;
  double term = sums ? 0 : 1;
  double grain = 1;
  // Attention's last operand is the minus infinity of its masked scores.
  for (size_t i = 0; i < operands.size() - (op == Op::Attention ? 1 : 0); ++i) {
    if (!is_float(operands[i].dtype())) continue;
    const Magnitudes operand(operands[i]);
    if (operand.largest > kLargest) return std::nullopt;
    if (op == Op::Recurrence && i == 0 && operand.largest > 1) return std::nullopt;
    term = sums ? std::max(term, operand.largest) : term * std::max(operand.largest, 1.0);
    grain = sums ? std::min(grain, operand.grain) : grain * operand.grain;
  }
  const double count = term_count(node, sizes);
  const double largest = Magnitudes(result).largest;
  const bool is_long_product = op == Op::Mul && has_combiner(node.op());
  if (largest > kLargest || (is_long_product && std::pow(term, count) > 0x1p60)) return {};

  const bool is_polynomial = sums || node.op() == Op::Mul || op == Op::MatMul || op == Op::Conv;
  // Two bits short of a float32's, for drivers that regroup across ops.
  const bool is_exact = op == Op::Rem || (is_polynomial && count * term < grain * 0x1p22);
  return Rounding{is_exact, ir::is_elementwise(node.op()) ? 1 : std::sqrt(count) * term + largest};
}

/// Whether storing the elements in the node's type, or converting them to it, loses nothing more
/// than the reference did.
bool is_stored_exactly(const ir::Node& node, const std::vector<Array>& operands,
                       const Array& result) {
  if (!is_float(node.dtype())) return true;
  // Integers become 16-bit floats by way of float32, and may so be rounded twice.
  if (node.op() == Op::Cast && is_short_float(node.dtype()) && is_integer(operands[0].dtype())) {
    return Magnitudes(operands[0]).largest <= 0x1p24;
  }
  return !is_short_float(node.dtype()) ||
         arrays_close(result.astype(node.dtype()).astype(result.dtype()), result);
}

Array with_noise(const Array& array, double relative, double absolute, uint64_t seed) {
  std::mt19937_64 engine(seed);
  std::vector<double> values = array.to_vector<double>();
  for (double& x : values) {
    if (std::isfinite(x)) x += (engine() % 2 == 0 ? 1 : -1) * (relative * std::abs(x) + absolute);
  }
  return Array(array.shape(), values).astype(array.dtype());
}

bool has_rows_in_range(const std::vector<Array>& scatter_operands) {
  const int64_t extent = scatter_operands[0].shape()[1];
  return std::ranges::all_of(scatter_operands[1].to_vector<int64_t>(),
                             [&](int64_t row) { return row >= 0 && row < extent; });
}

}  // namespace

bool Conditioning::admits(const ir::Value& value) {
  for (const ir::Value& node : ir::topological_order({value})) {
    if (known_.contains(node.get())) continue;
    try {
      std::optional<Known> known = analyse(node);
      if (!known) return false;
      known_.emplace(node.get(), std::move(*known));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::InvalidArgument) throw;
      return false;  // An index is out of range.
    }
  }
  return true;
}

Array Conditioning::compute(const ir::Node& node, const std::vector<Array>& operands) const {
  const DType held = held_type(node.dtype());
  if (ir::is_argument(node.op())) return arguments_.elements_of(node).astype(held);
  ir::Values inputs;
  for (const ir::Value& input : node.inputs()) {
    inputs.push_back(ir::input(std::ssize(inputs), held_type(input->dtype()), input->shape()));
  }
  const ir::Value alone = ir::Node::make(node.op(), node.op() == Op::Cast ? node.dtype() : held,
                                         node.shape(), inputs, node.attributes());
  return reference::evaluate({alone}, operands, {}, arguments_.sizes())[0].astype(held);
}

std::optional<Conditioning::Known> Conditioning::analyse(const ir::Value& node) const {
  Known known{node};
  std::vector<Array> operands;
  for (const ir::Value& input : node->inputs()) {
    operands.push_back(known_.at(input.get()).elements);
    known.tolerance = std::max(known.tolerance, tolerance(input));
  }
  if (known.tolerance > 0 && has_jumps(*node)) return std::nullopt;
  if (node->op() == Op::Scatter && !has_rows_in_range(operands)) return std::nullopt;
  known.elements = compute(*node, operands);
  known.shaken.fill(known.elements);

  const bool computes = is_arithmetic(*node);
  const std::optional<Rounding> rounding =
      computes ? rounding_of(*node, operands, known.elements, arguments_.sizes()) : Rounding();
  if (!rounding) return std::nullopt;
  const bool rounds = known.tolerance > 0 ? computes || node->op() == Op::Cast
                                          : !rounding->is_exact ||
                                                !is_stored_exactly(*node, operands, known.elements);
  if (rounds) known.tolerance = std::max(known.tolerance, tolerance_of(rounding_type(*node)));

  for (size_t trial = 0; known.tolerance > 0 && trial < kTrials; ++trial) {
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = known_.at(node->input(i).get()).shaken[trial];
    }
    Array& shaken = known.shaken[trial] = compute(*node, operands);
    if (rounds) {
      shaken = with_noise(shaken, kNoise + storing_error(rounding_type(*node)),
                          kNoise * rounding->scale, known_.size() * kTrials + trial);
    }
    if (!arrays_close(shaken, known.elements, kMargin * known.tolerance)) return std::nullopt;
  }
  return known;
}

}  // namespace weft::testing
