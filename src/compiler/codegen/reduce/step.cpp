#include "compiler/codegen/reduce/step.h"

#include "graph/ir/primitives.h"

namespace weft::codegen {

Element ReduceStep::start(const Context& context) {
  const ir::Node& anchor = *context.anchor();
  return constant(context.builder, ir::identity_of(anchor.attributes().combiner, anchor.dtype()));
}

ReduceStep ReduceStep::read(const Context& context, const Dims& at) {
  const ir::Node& anchor = *context.anchor();
  const auto operand = [&](const ir::Value& input) {
    return convert(context.reader.read(input, at), anchor.dtype());
  };
  ReduceStep step{anchor.attributes().combiner, operand(anchor.inputs().back())};
  if (anchor.op() == ir::Op::Recurrence) step.factor = operand(anchor.input(0));
  return step;
}

ReduceStep ReduceStep::only_if(const Expr& condition) const {
  const auto or_identity = [&](const Element& x, ir::Op op) {
    return select(condition, x, constant(condition.builder(), ir::identity_of(op, x.dtype)));
  };
  ReduceStep step{combiner, or_identity(term, combiner)};
  if (factor) step.factor = or_identity(*factor, ir::Op::Mul);
  return step;
}

Element ReduceStep::after(const Element& running) const {
  return compute(combiner, factor ? compute(ir::Op::Mul, *factor, running) : running, term);
}

}  // namespace weft::codegen
