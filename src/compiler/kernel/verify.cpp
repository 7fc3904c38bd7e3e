#include "compiler/kernel/verify.h"

#include "base/error.h"
#include "base/math.h"

namespace weft::kernel {
namespace {

using Kind = Statement::Kind;

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {
    for (const Expression& expression : kernel.expressions) {
      defined_.push_back(expression.operation < Operation::Result);
      uniform_.push_back(expression.operation != Operation::ThreadId);
    }
  }

  void check_block(const std::vector<Statement>& block, bool uniform_flow) {
    for (const Statement& statement : block) check(statement, uniform_flow);
    for (const Statement& statement : block) {
      if (defines_value(statement)) defined_[statement.value] = false;
    }
  }

 private:
  static bool defines_value(const Statement& statement) {
    return statement.kind == Kind::Let || statement.kind == Kind::Load ||
           statement.kind == Kind::UniformLoad;
  }

  Type use(ExprId id) const {
    ensure(id != kNoExpr && defined_[id], "a value is used where it is not defined");
    return kernel_.expressions[id].type;
  }

  void check_access(const Statement& statement) const {
    const Memory& memory = kernel_.memories.at(statement.memory);
    const Type type = kernel_.expressions[statement.value].type;
    const bool is_shared_matrix = memory.space == Space::Shared && type.form != Form::Plain;
    ensure(is_shared_matrix || (memory.space == Space::Storage ? type.base == memory.type.base
                                                               : type == memory.type),
           "a value does not have its memory's type");
    const bool is_texture = memory.planes > 0;
    const bool has_index = memory.space != Space::Local && !(is_texture && memory.written);
    ensure(!has_index || use(statement.index) == Type{Base::U32}, "an index is not a U32 scalar");
    ensure(!is_texture || use(statement.plane) == Type{Base::U32}, "a plane is not a U32 scalar");
    ensure(defines_value(statement) || memory.written, "a read-only buffer is written");
  }

  void check(const Statement& statement, bool uniform_flow) {
    const ExprId value = statement.value;
    if (statement.memory >= 0) check_access(statement);
    switch (statement.kind) {
      case Kind::Let:
        ensure(kernel_.expressions[value].operation != Operation::ShuffleXor ||
                   (uniform_flow && !threads_may_have_left_),
               "not every thread reaches a shuffle");
        for (const ExprId operand : kernel_.expressions[value].operands) {
          if (operand == kNoExpr) continue;
          use(operand);
          uniform_[value] = uniform_[value] && uniform_[operand];
        }
        break;
      case Kind::Load:
        uniform_[value] = !kernel_.memories[statement.memory].written && uniform_[statement.index];
        break;
      case Kind::UniformLoad:
      case Kind::Barrier:
      case Kind::SubgroupBarrier:
        ensure(uniform_flow && !threads_may_have_left_, "not every thread reaches a barrier");
        break;
      case Kind::Store:
      case Kind::AtomicAnd:
      case Kind::AtomicOr:
      case Kind::AtomicMin: use(value); break;
      case Kind::If:
        ensure(use(value) == Type{Base::Bool}, "a condition is not a Bool scalar");
        check_block(statement.body, uniform_flow && uniform_[value]);
        break;
      case Kind::Loop:
        use(statement.index);
        defined_[value] = true;
        check_block(statement.body, uniform_flow && uniform_[statement.index]);
        defined_[value] = false;
        break;
      case Kind::Break: ensure(uniform_flow, "threads leave a loop at different steps"); break;
      case Kind::Return: threads_may_have_left_ = threads_may_have_left_ || !uniform_flow; break;
    }
    if (defines_value(statement)) defined_[value] = true;
  }

  const Kernel& kernel_;
  std::vector<bool> defined_;
  std::vector<bool> uniform_;  // The same in every thread of a workgroup.
  bool threads_may_have_left_ = false;
};

}  // namespace

void verify(const Kernel& kernel, const Target& target) {
  int buffers = 0;
  int64_t shared_bytes = 0;
  for (const Memory& memory : kernel.memories) {
    if (memory.space == Space::Storage) ++buffers;
    shared_bytes += round_up(int64_t{4} * memory.type.lanes * memory.count, 16);
  }
  ensure(buffers <= target.max_storage_buffers, "a kernel binds too many buffers");
  ensure(shared_bytes <= target.shared_memory_bytes, "a kernel takes too much shared memory");
  ensure(kernel.threads <= target.max_workgroup_threads, "a workgroup has too many threads");
  ensure(!kernel.uses_subgroups || kernel.threads % target.max_subgroup_size == 0,
         "a subgroup is not full");
  Verifier(kernel).check_block(kernel.body, true);
}

}  // namespace weft::kernel
