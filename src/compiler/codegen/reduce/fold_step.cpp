#include "compiler/codegen/reduce/fold_step.h"

#include "graph/ir/primitives.h"

namespace weft::codegen {

using kernel::Element;

Element FoldStep::start(const Context& context) {
  const ir::Node& anchor = *context.item.anchors.front();
  return constant(context.builder, ir::identity_of(anchor.attributes().combiner, anchor.dtype()));
}

FoldStep FoldStep::read(const Context& context, const Dims& at) {
  const ir::Node& anchor = *context.item.anchors.front();
  const auto operand = [&](const ir::Value& input) {
    return convert(context.reader.read(input, at), anchor.dtype());
  };
  FoldStep step{anchor.attributes().combiner, operand(anchor.inputs().back())};
  if (anchor.op() == ir::Op::Recurrence) step.factor = operand(anchor.input(0));
  return step;
}

FoldStep FoldStep::only_if(const kernel::Expr& condition) const {
  const auto or_identity = [&](const Element& x, ir::Op op) {
    return select(condition, x, constant(condition.builder(), ir::identity_of(op, x.dtype)));
  };
  FoldStep step{combiner, or_identity(term, combiner)};
  if (factor) step.factor = or_identity(*factor, ir::Op::Mul);
  return step;
}

Element FoldStep::after(const Element& running) const {
  return compute(combiner, factor ? compute(ir::Op::Mul, *factor, running) : running, term);
}

}  // namespace weft::codegen
