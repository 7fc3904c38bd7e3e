// Decompositions: the definition of each composite in simpler ops, which may be composites too.
#pragma once

#include <functional>

#include "graph/ops/attention.h"

namespace weft::ops {

/// One way to compute a composite. It refers to the composite's Value, which must outlive it.
struct Decomposition {
  std::string_view name;
  std::function<Value()> build;
};

/// The decompositions that suit the composite's sizes, the best first. There is at least one.
std::vector<Decomposition> decompositions(const Value& composite);
/// Builds the best decomposition.
Value decompose(const Value& composite);

/// The sliding windows that a Conv node reads: [N, C, positions..., taps...].
Value conv_windows(const ir::Node& conv);
/// The same windows as a view of shape [groups, N * positions, taps * channels of a group].
Value im2col(const ir::Node& conv);

/// `1 / sqrt(variance + epsilon)`, shared by Normalise and its gradient.
Value inverse_stddev(const Value& x, const std::vector<int>& axes, const Scalar& epsilon);

}  // namespace weft::ops
