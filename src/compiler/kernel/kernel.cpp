#include "compiler/kernel/kernel.h"

namespace weft::kernel {
namespace {

using Kind = Statement::Kind;

bool is_dead(const Statement& statement, const std::vector<int>& uses) {
  return (statement.kind == Kind::Let || statement.kind == Kind::Load) &&
         uses[statement.value] == 0;
}

/// Walks backwards, so that all uses of a value are counted before its definition is met.
void count_in(const Kernel& kernel, const std::vector<Statement>& block, std::vector<int>& uses) {
  const auto use = [&](ExprId id) {
    if (id != kNoExpr) ++uses[id];
  };
  for (auto statement = block.rbegin(); statement != block.rend(); ++statement) {
    if (is_dead(*statement, uses)) continue;
    count_in(kernel, statement->body, uses);
    use(statement->index);
    use(statement->plane);
    if (statement->kind == Kind::Let) {
      for (const ExprId operand : kernel.expressions[statement->value].operands) use(operand);
    } else if (statement->kind != Kind::Load) {
      use(statement->value);
    }
  }
}

void sweep(std::vector<Statement>& block, const std::vector<int>& uses) {
  std::erase_if(block, [&](const Statement& statement) { return is_dead(statement, uses); });
  for (Statement& statement : block) sweep(statement.body, uses);
}

}  // namespace

std::vector<int> count_uses(const Kernel& kernel) {
  std::vector<int> uses(kernel.expressions.size());
  count_in(kernel, kernel.body, uses);
  return uses;
}

void remove_dead_code(Kernel& kernel) { sweep(kernel.body, count_uses(kernel)); }

}  // namespace weft::kernel
