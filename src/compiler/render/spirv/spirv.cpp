#include "compiler/render/spirv/spirv.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "compiler/render/spirv/values.h"

namespace weft::render {
namespace {

using Kind = Statement::Kind;

spv::Op atomic_instruction(Kind kind) {
  if (kind == Kind::AtomicMin) return spv::OpAtomicUMin;
  return kind == Kind::AtomicAnd ? spv::OpAtomicAnd : spv::OpAtomicOr;
}

class SpirvWriter {
 public:
  explicit SpirvWriter(const kernel::Kernel& kernel)
      : kernel_(kernel), ids_(kernel.expressions.size()) {
    for (const Memory& memory : kernel.memories) {
      bindings_.push_back(storage_buffers_);
      if (memory.space == Space::Storage) ++storage_buffers_;
    }
  }

  std::string write() {
    if (kernel_.matrix) {
      constexpr std::string_view kExtension = "SPV_KHR_vulkan_memory_model";
      module_.require(spv::CapabilityVulkanMemoryModel, kExtension);
      module_.require(spv::CapabilityVulkanMemoryModelDeviceScope, kExtension);
    }
    if (kernel_.asks_for_infinities) values_.keep_infinities(32);
    write_block(kernel_.body, spv::OpReturn, {});
    declare_unused_bindings();
    mark_aliases();
    return module_.finish(kernel_.threads);
  }

 private:
  using Id = SpirvModule::Id;
  using Words = SpirvModule::Words;
  using Place = SpirvModule::Place;

  static constexpr Type kWord{Base::U32};

  static uint32_t bytes_of(Type type) { return sizeof(uint32_t) * type.lanes; }

  Type type_of(ExprId id) const { return kernel_.expressions[id].type; }

  // Variables are declared when they are first used.

  /// A block at `binding` whose only member is `array`, which must be a distinct type.
  Id declare_buffer(spv::StorageClass storage, uint32_t binding, Id array, Type element,
                    bool read_only) {
    module_.decorate(array, spv::DecorationArrayStride, {bytes_of(element)});
    const Id block = module_.distinct_type(spv::OpTypeStruct, {array});
    module_.decorate(block, spv::DecorationBlock);
    module_.decorate_member(block, 0, spv::DecorationOffset, {0});
    if (read_only) module_.decorate_member(block, 0, spv::DecorationNonWritable);
    const Id variable = module_.variable(storage, block);
    module_.decorate(variable, spv::DecorationDescriptorSet, {0});
    module_.decorate(variable, spv::DecorationBinding, {binding});
    return variable;
  }

  Id declare(int number, Type element) {
    const Memory& memory = kernel_.memories[number];
    const Id type = values_.type(element);
    if (memory.space == Space::Local) return module_.variable(spv::StorageClassFunction, type);
    if (memory.space == Space::Shared) {
      return module_.variable(spv::StorageClassWorkgroup,
                              module_.type(spv::OpTypeArray, {type, values_.u32(memory.count)}));
    }
    return declare_buffer(spv::StorageClassStorageBuffer, bindings_[number],
                          module_.distinct_type(spv::OpTypeRuntimeArray, {type}), element,
                          !memory.written);
  }

  /// A storage buffer is declared once for each type that it is accessed as, all at one binding.
  Id variable_of(int memory, Type element) {
    Id& variable = views_[memory][values_.type(element)];
    if (variable == 0) variable = declare(memory, element);
    return variable;
  }

  /// Programs are deduplicated by source, so the source must declare every binding.
  void declare_unused_bindings() {
    for (int i = 0; i < std::ssize(kernel_.memories); ++i) {
      if (kernel_.memories[i].space == Space::Storage && !views_.contains(i)) variable_of(i, kWord);
    }
    if (!kernel_.uniforms.empty()) uniform_block();
  }

  /// Without this, a driver may reorder accesses through two declarations of one buffer.
  void mark_aliases() {
    for (const auto& [memory, views] : views_) {
      if (views.size() == 1 || !kernel_.memories[memory].written) continue;
      for (const auto& [type, variable] : views) module_.decorate(variable, spv::DecorationAliased);
    }
  }

  Id load_built_in(spv::BuiltIn name, Type type) {
    Id& value = built_ins_[name];
    if (value == 0) {
      const Id variable = module_.variable(spv::StorageClassInput, values_.type(type));
      module_.decorate(variable, spv::DecorationBuiltIn, {name});
      value = module_.compute(spv::OpLoad, values_.type(type), {variable}, Place::Prologue);
    }
    return value;
  }

  Id thread_id() {
    if (!kernel_.uses_subgroups) return load_built_in(spv::BuiltInLocalInvocationIndex, kWord);
    module_.require(spv::CapabilityGroupNonUniform);
    const Id word = values_.type(kWord);
    const Id first = module_.compute(spv::OpIMul, word,
                                     {load_built_in(spv::BuiltInSubgroupId, kWord),
                                      load_built_in(spv::BuiltInSubgroupSize, kWord)},
                                     Place::Prologue);
    return module_.compute(spv::OpIAdd, word,
                           {first, load_built_in(spv::BuiltInSubgroupLocalInvocationId, kWord)},
                           Place::Prologue);
  }

  Id uniform_block() {
    if (uniforms_ == 0) {
      constexpr Type kRow{Base::U32, kLanes};
      const auto rows = static_cast<uint32_t>(ceil_div(std::ssize(kernel_.uniforms), kLanes));
      const Id array =
          module_.distinct_type(spv::OpTypeArray, {values_.type(kRow), values_.u32(rows)});
      uniforms_ = declare_buffer(spv::StorageClassUniform, storage_buffers_, array, kRow, false);
    }
    return uniforms_;
  }

  Id load_uniform(uint32_t number) {
    const Id block = uniform_block();
    const Id word = values_.type(kWord);
    const Id pointer = module_.compute(
        spv::OpAccessChain, module_.pointer_type(spv::StorageClassUniform, word),
        {block, values_.u32(0), values_.u32(number / kLanes), values_.u32(number % kLanes)},
        Place::Prologue);
    return module_.compute(spv::OpLoad, word, {pointer}, Place::Prologue);
  }

  // Values.

  /// An expression that needs no statement.
  Id leaf(const Expression& expression) {
    switch (expression.operation) {
      case Operation::Literal: return values_.literal(expression.type, expression.payload);
      case Operation::Uniform: return load_uniform(expression.payload);
      case Operation::ThreadId: return thread_id();
      case Operation::GroupId: {
        const Id group = load_built_in(spv::BuiltInWorkgroupId, {Base::U32, 3});
        return module_.compute(spv::OpCompositeExtract, values_.type(kWord),
                               {group, expression.payload}, Place::Prologue);
      }
      default: internal_error("a value is used where it is not defined");
    }
  }

  Id value(ExprId id) {
    if (ids_[id] == 0) ids_[id] = leaf(kernel_.expressions[id]);
    return ids_[id];
  }

  void write_let(ExprId id) {
    const Expression& expression = kernel_.expressions[id];
    Words operands;
    for (const ExprId operand : expression.operands) {
      if (operand != kNoExpr) operands.push_back(value(operand));
    }
    ids_[id] = values_.compute(expression, type_of(expression.operands[0]), operands);
  }

  // Memory.

  /// A pointer to the element at `index` of an array, seen as an array of `element`.
  Id pointer_to(int memory, Type element, Id index) {
    const Id variable = variable_of(memory, element);
    const bool is_shared = kernel_.memories[memory].space == Space::Shared;
    const Id type = module_.pointer_type(
        is_shared ? spv::StorageClassWorkgroup : spv::StorageClassStorageBuffer,
        values_.type(element));
    return module_.compute(
        spv::OpAccessChain, type,
        is_shared ? Words{variable, index} : Words{variable, values_.u32(0), index});
  }

  Id pointer_of(const Statement& access) {
    const Memory& memory = kernel_.memories[access.memory];
    if (memory.space == Space::Local) return variable_of(access.memory, memory.type);
    return pointer_to(access.memory,
                      memory.space == Space::Shared ? memory.type : type_of(access.value),
                      value(access.index));
  }

  bool moves_matrix(const Statement& access) const {
    return type_of(access.value).form != Form::Plain &&
           kernel_.memories[access.memory].space == Space::Shared;
  }

  /// Cooperative matrices need Vulkan's memory model, where barriers order only non-private
  /// accesses.
  Words with_access(const Statement& access, Words operands) const {
    if (kernel_.matrix && kernel_.memories[access.memory].space == Space::Shared) {
      operands.push_back(spv::MemoryAccessNonPrivatePointerMask);
    }
    return operands;
  }

  /// The first operands of an atomic instruction on one lane of an access.
  Words atomic_place(const Statement& access, uint32_t lane) {
    const Type type = type_of(access.value);
    Id index = value(access.index);
    if (type.lanes > 1) {
      const Id word = values_.type(kWord);
      const Id first = module_.compute(spv::OpIMul, word, {index, values_.u32(type.lanes)});
      index = module_.compute(spv::OpIAdd, word, {first, values_.u32(lane)});
    }
    const bool is_shared = kernel_.memories[access.memory].space == Space::Shared;
    return {pointer_to(access.memory, {type.base}, index),
            values_.u32(is_shared ? spv::ScopeWorkgroup : spv::ScopeDevice),
            values_.u32(spv::MemorySemanticsMaskNone)};
  }

  Id load(const Statement& access) {
    const Type type = type_of(access.value);
    const Id result = values_.type(type);
    if (moves_matrix(access)) return values_.load_matrix(result, pointer_of(access), access.layout);
    if (!kernel_.memories[access.memory].atomic) {
      return module_.compute(spv::OpLoad, result, with_access(access, {pointer_of(access)}));
    }
    const Id scalar = values_.type({type.base});
    Words lanes;
    for (int lane = 0; lane < type.lanes; ++lane) {
      lanes.push_back(module_.compute(spv::OpAtomicLoad, scalar, atomic_place(access, lane)));
    }
    return type.lanes == 1 ? lanes[0] : module_.compute(spv::OpCompositeConstruct, result, lanes);
  }

  void write_store(const Statement& access) {
    const Id stored = value(access.value);
    if (moves_matrix(access))
      return values_.store_matrix(pointer_of(access), stored, access.layout);
    if (!kernel_.memories[access.memory].atomic) {
      return module_.emit(spv::OpStore, with_access(access, {pointer_of(access), stored}));
    }
    const Type type = type_of(access.value);
    const Id scalar = values_.type({type.base});
    for (uint32_t lane = 0; std::cmp_less(lane, type.lanes); ++lane) {
      Words operands = atomic_place(access, lane);
      operands.push_back(type.lanes == 1
                             ? stored
                             : module_.compute(spv::OpCompositeExtract, scalar, {stored, lane}));
      if (access.kind == Kind::Store) {
        module_.emit(spv::OpAtomicStore, operands);
      } else {
        module_.compute(atomic_instruction(access.kind), scalar, operands);
      }
    }
  }

  void write_barrier(spv::Scope threads = spv::ScopeWorkgroup) {
    uint32_t semantics =
        spv::MemorySemanticsAcquireReleaseMask | spv::MemorySemanticsWorkgroupMemoryMask;
    if (kernel_.matrix) {
      semantics |= spv::MemorySemanticsMakeAvailableMask | spv::MemorySemanticsMakeVisibleMask;
    }
    const Id scope = values_.u32(threads);
    module_.emit(spv::OpControlBarrier, {scope, scope, values_.u32(semantics)});
  }

  // Control flow.

  void write_if(const Statement& statement) {
    const Id condition = value(statement.value);
    const Id then = module_.new_id();
    const Id after = module_.new_id();
    module_.emit(spv::OpSelectionMerge, {after, spv::SelectionControlMaskNone});
    module_.emit(spv::OpBranchConditional, {condition, then, after});
    module_.begin_block(then);
    write_block(statement.body, spv::OpBranch, {after});
    module_.begin_block(after);
  }

  void write_loop(const Statement& loop) {
    const Id word = values_.type(kWord);
    const Id count = value(loop.index);
    const Id before = module_.current_block();
    const Id header = module_.new_id();
    const Id body = module_.new_id();
    const Id latch = module_.new_id();
    const Id after = module_.new_id();
    const Id next = module_.new_id();
    module_.emit(spv::OpBranch, {header});

    module_.begin_block(header);
    const Id counter = module_.compute(spv::OpPhi, word, {values_.u32(0), before, next, latch});
    const Id goes_on =
        module_.compute(spv::OpULessThan, values_.type({Base::Bool}), {counter, count});
    module_.emit(spv::OpLoopMerge,
                 {after, latch,
                  loop.stays_rolled ? spv::LoopControlDontUnrollMask : spv::LoopControlMaskNone});
    module_.emit(spv::OpBranchConditional, {goes_on, body, after});

    module_.begin_block(body);
    ids_[loop.value] = counter;
    const Id outer_exit = std::exchange(loop_exit_, after);
    write_block(loop.body, spv::OpBranch, {latch});
    loop_exit_ = outer_exit;

    module_.begin_block(latch);
    module_.emit(spv::OpIAdd, {word, next, counter, values_.u32(1)});
    module_.emit(spv::OpBranch, {header});
    module_.begin_block(after);
  }

  /// Ends with the given instruction, unless the statements return or break.
  void write_block(const std::vector<Statement>& block, spv::Op end, const Words& operands) {
    for (const Statement& statement : block) {
      switch (statement.kind) {
        case Kind::Let: write_let(statement.value); break;
        case Kind::Load: ids_[statement.value] = load(statement); break;
        case Kind::UniformLoad:
          write_barrier();
          ids_[statement.value] = load(statement);
          write_barrier();
          break;
        case Kind::Store:
        case Kind::AtomicAnd:
        case Kind::AtomicOr:
        case Kind::AtomicMin: write_store(statement); break;
        case Kind::If: write_if(statement); break;
        case Kind::Loop: write_loop(statement); break;
        case Kind::Barrier: write_barrier(); break;
        case Kind::SubgroupBarrier: write_barrier(spv::ScopeSubgroup); break;
        case Kind::Break: return module_.emit(spv::OpBranch, {loop_exit_});
        case Kind::Return: return module_.emit(spv::OpReturn);
      }
    }
    module_.emit(end, operands);
  }

  const kernel::Kernel& kernel_;
  SpirvModule module_;
  SpirvValues values_{module_, kernel_.matrix};
  std::vector<Id> ids_;             // Of the expressions. Zero is no id.
  std::vector<uint32_t> bindings_;  // Of the memories that are storage buffers.
  uint32_t storage_buffers_ = 0;
  std::map<int, std::map<Id, Id>> views_;  // Variables, by memory and element type.
  std::map<spv::BuiltIn, Id> built_ins_;
  Id uniforms_ = 0;
  Id loop_exit_ = 0;  // The block after the innermost open loop.
};

}  // namespace

std::string spirv(const kernel::Kernel& kernel) { return SpirvWriter(kernel).write(); }

}  // namespace weft::render
