#include "graph/ops/linear.h"

#include <algorithm>

#include "graph/ir/rewrite.h"
#include "graph/ops/composites.h"
#include "graph/ops/quantised.h"
#include "graph/ops/rearrange.h"

namespace weft::ops {
namespace {

using ir::Match;
using ir::Pattern;

/// `x` as a vector, if it is known at load time and varies along `axis` alone.
Value as_vector(const Value& x, int axis) {
  const Value core = ir::unbroadcast(x);
  if (!core->known_at_load() || core->element_count() != core->dim(axis)) return nullptr;
  return broadcast_to(ir::reshape(core, {core->dim(axis)}), {x->dim(axis)});
}

Value scale_filters(const Value& conv, const Value& scale) {
  const Value& filters = conv->input(1);
  const Value factors = along_axis(as_vector(scale, 1), 0, filters->rank());
  return ir::with_inputs(conv, {conv->input(0), mul(filters, factors)});
}

/// A matmul with a weight matrix, and the bias that is added to it.
struct Projection {
  Value result;
  Value matrix;
  Value bias;
};

std::optional<Projection> as_projection(const Value& product, ir::NodeMap<Values>& users) {
  Value matrix = ir::unbroadcast(product->input(1));
  const Dims shape{product->input(1)->dim(-2), product->dim(-1)};
  const bool is_one_matrix = matrix->dim(-2) == shape[0] && matrix->dim(-1) == shape[1] &&
                             matrix->element_count() == shape[0] * shape[1];
  if (!matrix->known_at_load() || !is_one_matrix || product->attributes().property)
    return std::nullopt;
  if (matrix->op() == Op::Reshape) matrix = matrix->input();
  // A grouped matrix is in its stored form, which a concat would have to copy on every run.
  if (matrix->op() == Op::Permute && matrix->input()->property<Quantisation>().codes) {
    return std::nullopt;
  }
  Projection projection{product, ir::reshape(matrix, shape),
                        ir::full({shape[1]}, Scalar(0).to(product->dtype()))};
  if (const Values& next = users[product.get()]; next.size() == 1 && next[0]->op() == Op::Add) {
    if (const Value bias = as_vector(next[0]->input(next[0]->input(0) == product ? 1 : 0), -1)) {
      projection.result = next[0];
      projection.bias = bias;
    }
  }
  // Elementwise users of a slice of the merged result could not fuse as the matmul's epilogue.
  const Values& readers = users[projection.result.get()];
  const auto is_view = [](const Value& reader) { return ir::is_view(reader->op()); };
  if (readers.empty() || !std::ranges::all_of(readers, is_view)) return std::nullopt;
  return projection;
}

/// Projections of `operand`, side by side in one matrix.
struct Merged {
  Value operand;
  Value matrix;
  Value bias;
  Dim first_column;  // Of the projection that this entry replaces.
};

/// The axis of the inputs of `node` that becomes its `axis`, if `node` leaves that axis unchanged.
std::optional<int> source_axis(const ir::Node& node, int axis) {
  const Value& input = node.input();
  if (node.op() == Op::Permute) return node.attributes().axes[axis];
  if (ir::is_elementwise(node.op())) return axis;
  if (node.op() == Op::Dequantise) {
    const bool is_linear = node.property<Quantisation>().scheme == Quantisation::Scheme::Linear;
    return is_linear || axis < node.rank() - 1 ? std::optional(axis) : std::nullopt;
  }
  const bool keeps_axis = node.op() == Op::Expand || (node.op() == Op::Reshape && axis == 0);
  if (keeps_axis && input->rank() > axis && input->dim(axis) == node.dim(axis)) return axis;
  return std::nullopt;
}

/// A concat of weights, moved below the transposes, casts and dequantisation that all the pieces
/// share. The weights are then joined at load in their stored form, and not widened.
Value concat_at_sources(const Values& pieces, int axis, int depth = 6) {
  Value whole = ir::concat(pieces, axis);
  const ir::Node& first = *pieces.front();
  const auto is_alike = [&](const Value& piece) {
    return piece->op() == first.op() && piece->attributes() == first.attributes() &&
           piece->inputs().size() == first.inputs().size();
  };
  if (depth == 0 || !std::ranges::all_of(pieces, is_alike)) return whole;
  if (const auto value = first.constant()) return ir::full(whole->shape(), *value);
  if (first.inputs().empty()) return whole;

  const std::optional<int> inner = source_axis(first, axis);
  const auto other_extents = [&](const Value& input) {
    Dims shape = input->shape();
    shape[*inner] = 0;
    return std::pair(input->dtype(), shape);
  };
  Values joined;
  for (size_t i = 0; i < first.inputs().size(); ++i) {
    // A Dequantise's tables and block numbers serve all its rows.
    const bool is_shared = first.op() == Op::Dequantise && is_shared_by_rows(first, i);
    Values sources;
    for (const Value& piece : pieces) {
      const Value& source = sources.emplace_back(piece->input(i));
      if (!inner || source_axis(*piece, axis) != inner) return whole;
      if (is_shared ? source != first.input(i)
                    : other_extents(source) != other_extents(first.input(i)))
        return whole;
    }
    joined.push_back(is_shared ? first.input(i) : concat_at_sources(sources, *inner, depth - 1));
  }
  return ir::Node::make(first.op(), first.dtype(), whole->shape(), std::move(joined),
                        first.attributes());
}

void merge(const Value& operand, const std::vector<Projection>& siblings,
           ir::NodeMap<Merged>& merged) {
  Values matrices;
  Values biases;
  for (const Projection& sibling : siblings) {
    matrices.push_back(sibling.matrix);
    biases.push_back(sibling.bias);
  }
  const bool has_bias =
      std::ranges::any_of(biases, [](const Value& bias) { return bias != ir::full_like(bias, 0); });
  Merged entry{operand, concat_at_sources(matrices, 1), has_bias ? ir::concat(biases, 0) : nullptr};
  for (const Projection& sibling : siblings) {
    merged[sibling.result.get()] = entry;
    entry.first_column = entry.first_column + sibling.matrix->dim(1);
  }
}

}  // namespace

const std::vector<ir::Rule>& convolution_folding_rules() {
  static const std::vector<ir::Rule> kRules = [] {
    const Pattern conv = Pattern(Op::Conv).as(0);
    const Pattern bias = Pattern::any(1);
    const Pattern c = Pattern::any(2);
    const Pattern biased = (conv + bias).as(3);
    const auto foldable = [=](const Match& match) {
      const Value& filters = match[conv]->input(1);
      // A convolution of constants could match as the bias, and swap with it for ever.
      return filters->known_at_load() && !match[conv]->known_at_load() &&
             size_of(filters->dtype()) >= 4 && !match.is_shared(match[conv]) &&
             as_vector(match[c], 1);
    };
    const auto foldable_past_bias = [=](const Match& match) {
      return foldable(match) && as_vector(match[bias], 1) && !match.is_shared(match[biased]);
    };
    return std::vector{
        ir::rule("scale_filters", conv * c,
                 [=](const Match& match) {
                   return foldable(match) ? scale_filters(match[conv], match[c]) : nullptr;
                 }),
        ir::rule("scale_before_bias", biased * c, conv * c + bias * c, foldable_past_bias),
        ir::rule("merge_biases", biased + c, conv + (bias + c), foldable_past_bias),
    };
  }();
  return kRules;
}

ir::Graph merge_sibling_matmuls(const ir::Graph& graph) {
  // Limited, because a merged result stays live until its last part is read.
  constexpr size_t kMaxSiblings = 4;
  const Values order = ir::topological_order(graph.outputs);
  ir::NodeMap<Values> users = ir::find_users(order);
  ir::NodeMap<Merged> merged;
  for (const Value& operand : order) {
    std::vector<Projection> siblings;
    for (const Value& user : users[operand.get()]) {
      if (user->op() != Op::MatMul || user->input(0) != operand || user->known_at_load()) continue;
      if (auto projection = as_projection(user, users)) siblings.push_back(std::move(*projection));
    }
    if (siblings.size() > 1 && siblings.size() <= kMaxSiblings) merge(operand, siblings, merged);
  }

  ir::NodeMap<Value> replacements;
  return ir::transform(graph, [&](const Value& original, Value rebuilt) {
    if (const auto found = merged.find(original.get()); found != merged.end()) {
      const Merged& wide = found->second;
      Value all = matmul(replacements.at(wide.operand.get()), wide.matrix);
      if (wide.bias) all = add(all, wide.bias);
      rebuilt = narrow(all, -1, wide.first_column, original->dim(-1));
    }
    return replacements[original.get()] = rebuilt;
  });
}

}  // namespace weft::ops
