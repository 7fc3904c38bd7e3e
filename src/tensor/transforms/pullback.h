// The backward pass of reverse-mode autodiff: the vector-Jacobian product of a traced function.
#pragma once

#include "tensor/tape.h"

namespace weft::detail {

/// What a function did to its variables.
struct Trace {
  Expressions variables;
  std::vector<Tape::Entry> entries;
  Expressions outputs;
  ExpressionSet tracked;  // The variables, and the results of all entries.
  /// The value that is realized along with the gradients, if there is one.
  std::weak_ptr<Expression> primal;
};

/// The cotangent of each variable, given one for each output. A null Tensor stands for zeros.
Tensors pull_back(const Trace& trace, const Tensors& cotangents);

}  // namespace weft::detail
