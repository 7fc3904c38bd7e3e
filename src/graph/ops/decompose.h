// Decompositions: what each composite means, in simpler ops. Those may be composites themselves.
#pragma once

#include <functional>

#include "graph/ops/attention.h"

namespace weft::ops {

/// One way to compute a composite. It is valid while the composite's handle is.
struct Decomposition {
  std::string_view name;
  std::function<Value()> build;
};

/// The decompositions that suit the composite's sizes, the best first. There is at least one.
std::vector<Decomposition> decompositions(const Value& composite);
/// The first of them.
Value decompose(const Value& composite);

/// What Normalise multiplies the centred `x` by. Its gradient needs that too.
Value inverse_deviation(const Value& x, const std::vector<int>& axes, const Scalar& epsilon);

}  // namespace weft::ops
