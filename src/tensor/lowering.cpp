#include "tensor/lowering.h"

#include "graph/ir/instantiate.h"
#include "graph/ir/primitives.h"

namespace weft::detail {

const Lowering::Visit& Lowering::walk(const ExpressionPtr& root) {
  std::vector<std::pair<Visit*, size_t>> stack;  // An expression, and its next operand to visit.
  const auto enter = [&](const ExpressionPtr& expression) -> Visit& {
    const auto [entry, is_new] =
        visits_.try_emplace(expression.get(), Visit{expression.get(), expression.use_count()});
    if (is_new) stack.emplace_back(&entry->second, 0);
    return entry->second;
  };
  const Visit& top = enter(root);
  while (!stack.empty()) {
    Visit& visit = *stack.back().first;
    const size_t next = stack.back().second++;
    if (next < visit.expression->operands.size()) {
      ++enter(visit.expression->operands[next]).inner_references;
    } else {
      lower(visit);
      order_.push_back(&visit);
      stack.pop_back();
    }
  }
  return top;
}

std::vector<const Lowering::Visit*> Lowering::walk_primals() {
  std::vector<const Visit*> primals;
  for (size_t i = 0; i < order_.size(); ++i) {
    const ExpressionPtr primal = order_[i]->expression->primal.lock();
    if (primal && !primal->stored) primals.push_back(&walk(primals_.emplace_back(primal)));
  }
  return primals;
}

const Lowering::Visit* Lowering::find(const Expression* expression) const {
  const auto found = visits_.find(expression);
  return found == visits_.end() ? nullptr : &found->second;
}

void Lowering::lower(Visit& visit) {
  const Expression& expression = *visit.expression;
  if (expression.part) {
    visit.value = find(expression.operands.front().get())->parts.at(*expression.part);
    return;
  }
  ir::Values operands;
  for (const ExpressionPtr& operand : expression.operands) {
    operands.push_back(find(operand.get())->value);
  }
  if (!expression.parts.empty()) {
    visit.parts = ir::instantiate(expression.parts, operands);
  } else if (expression.subgraph) {
    visit.value = ir::instantiate({expression.subgraph}, operands).front();
    if (!expression.label.empty()) key_.labels.emplace_back(visit.value, expression.label);
  } else {
    visit.value = ir::input(std::ssize(leaves_), expression.dtype, to_dims(expression.shape));
    leaves_.push_back(visit.expression);
  }
}

std::optional<size_t> Lowering::add_output(const ir::Value& value) {
  if (value->op() == ir::Op::Input) {
    claimed_.insert(value.get());
    return std::nullopt;
  }
  const auto [entry, is_new] = output_index_.try_emplace(value.get(), key_.outputs.size());
  if (is_new) key_.outputs.push_back(value);
  return entry->second;
}

bool Lowering::donate(const ir::Value& input, const ir::Value& output) {
  if (output->op() == ir::Op::Input || claimed_.contains(input.get()) ||
      !claimed_.insert(output.get()).second) {
    return false;
  }
  key_.donations.push_back({input->attributes().index, output_index_.at(output.get())});
  return true;
}

}  // namespace weft::detail
