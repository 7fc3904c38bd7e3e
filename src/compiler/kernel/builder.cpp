// The Builder's expressions, memories and control flow.
#include "compiler/kernel/builder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/math.h"

namespace weft::kernel {
namespace {

using Kind = Statement::Kind;

/// Declares a buffer at the width at which it is accessed. If the widths differ, a store to one
/// lane might rewrite the whole vector, so a written buffer is scalar.
void choose_element_widths(Kernel& kernel, const std::vector<Statement>& block,
                           std::vector<bool>& seen) {
  for (const Statement& statement : block) {
    choose_element_widths(kernel, statement.body, seen);
    if (statement.memory < 0) continue;
    Memory& memory = kernel.memories[statement.memory];
    if (memory.space != Space::Storage) continue;
    const int lanes = kernel.expressions[statement.value].type.lanes;
    const bool agrees = !seen[statement.memory] || memory.type.lanes == lanes;
    memory.type.lanes = agrees ? lanes : (memory.written ? 1 : kLanes);
    seen[statement.memory] = true;
  }
}

}  // namespace

size_t Builder::ExpressionHash::operator()(const Expression& expression) const {
  uint64_t hash = hash_combine(static_cast<uint64_t>(expression.operation), expression.payload);
  for (const ExprId operand : expression.operands) hash = hash * 1000003 + operand;
  return static_cast<size_t>(hash);
}

Builder::Builder(const Target& target, bool is_sliceable) : target_(target), blocks_(1) {
  kernel_.asks_for_infinities = target.infinities == Infinities::KeptOnRequest;
  kernel_.is_sliceable = is_sliceable;
  if (is_sliceable) kernel_.uniforms.resize(kernel_.workgroups.size());
}

void Builder::set_launch(int threads, std::array<Dim, 3> workgroups) {
  kernel_.threads = threads;
  kernel_.workgroups = std::move(workgroups);
}

Kernel Builder::finish() {
  kernel_.body = std::move(blocks_.front().statements);
  remove_dead_code(kernel_);
  std::vector<bool> seen(kernel_.memories.size());
  choose_element_widths(kernel_, kernel_.body, seen);
  return std::move(kernel_);
}

Expr Builder::define(const Expression& expression, size_t depth) {
  kernel_.expressions.push_back(expression);
  work_ += static_cast<double>(repeats_.bounds().max) * expression.type.lanes;
  homes_.push_back({depth, blocks_[depth].serial});
  return {this, static_cast<ExprId>(kernel_.expressions.size()) - 1};
}

/// Masks and running maxima compute with minus infinity. Every GPU's arithmetic handles that, so it
/// is enough that a shader compiler which assumes finite numbers cannot see it.
ExprId Builder::hide_infinity(ExprId id) {
  constexpr uint32_t kExponent = 0x7f800000;
  const Expression value = expression(id);
  if (target_.infinities != Infinities::AssumedAbsent || value.operation != Operation::Literal ||
      value.type.base != Base::F32 || (value.payload & kExponent) != kExponent) {
    return id;
  }
  return splat(bitcast(unknown_zero() ^ value.payload, Base::F32), value.type.lanes).id();
}

Expr Builder::emit(Expression expression) {
  size_t depth = 0;
  for (ExprId& operand : expression.operands) {
    if (operand == kNoExpr) continue;
    operand = hide_infinity(operand);
    ensure(in_scope({this, operand}), "an operand is used outside its block");
    depth = std::max(depth, homes_[operand].depth);
  }
  const auto [entry, is_new] = numbering_.try_emplace(expression);
  if (is_new) {
    entry->second = define(expression, depth).id();
    // An open If or Loop joins its block only when it closes, so the Let lands ahead of it.
    if (expression.operation > Operation::Result) {
      blocks_[depth].statements.push_back({Kind::Let, entry->second});
    }
  }
  return {this, entry->second};
}

bool Builder::in_scope(const Expr& value) const {
  const Home& home = homes_[value.id()];
  return home.depth < blocks_.size() && blocks_[home.depth].serial == home.serial;
}

Expr Builder::literal(Type type, uint32_t bits) {
  return emit({.operation = Operation::Literal, .type = type, .payload = bits});
}

Expr Builder::number(Type type, double value) {
  return literal(type, type.base == Base::F32 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                              : static_cast<uint32_t>(static_cast<int64_t>(value)));
}

MemoryRef Builder::declare(const Memory& memory) {
  kernel_.memories.push_back(memory);
  return {static_cast<int>(kernel_.memories.size()) - 1};
}

MemoryRef Builder::storage(Base base, bool written) {
  return declare({.space = Space::Storage, .type = {base}, .written = written});
}

MemoryRef Builder::texture(int planes, bool written) {
  return declare(
      {.space = Space::Storage, .type = {Base::U32, kLanes}, .written = written, .planes = planes});
}

MemoryRef Builder::shared(Type type, int count) {
  return declare({.space = Space::Shared, .type = type, .count = count, .written = true});
}

MemoryRef Builder::variable(const Expr& initial) {
  const MemoryRef memory =
      declare({.space = Space::Local, .type = initial.type(), .written = true});
  assign(memory, initial);
  return memory;
}

ExprId Builder::address(MemoryRef memory, const Dim& index) {
  return kernel_.memories[memory.id].space == Space::Local ? kNoExpr : value_of(index).id();
}

Expr Builder::load_at(Kind kind, MemoryRef memory, Type type, ExprId index, ExprId plane) {
  const auto fresh_load = [&] {
    const Expr value = define({Operation::Result, type}, blocks_.size() - 1);
    append({kind, value.id(), memory.id, index, {}, plane});
    return value;
  };
  if (kernel_.memories[memory.id].written) return fresh_load();
  Expr& known = read_only_loads_[{memory.id, index, plane, type.lanes}];
  if (!known || !in_scope(known)) known = fresh_load();
  return known;
}

Expr Builder::load(MemoryRef memory, const Dim& index) {
  const Type type = kernel_.memories[memory.id].type;
  if (widens_loads_ && !has_lanes(index) && !kernel_.memories[memory.id].written) {
    if (const auto place = (index % kLanes).constant()) {
      return load(memory, quad_lanes(index / kLanes))[static_cast<int>(*place)];
    }
  }
  if (!has_lanes(index)) return load_at(Kind::Load, memory, type, address(memory, index));
  if (const auto quad = aligned_quad(index)) {
    return load_at(Kind::Load, memory, {type.base, kLanes}, address(memory, *quad));
  }
  return compose_lanes([&](int i) { return load(memory, at_lane(index, i)); });
}

std::array<Expr, 2> Builder::load_pair(MemoryRef memory, const Dim& pair) {
  const Expr words = load_at(Kind::Load, memory, {Base::U32, 2}, address(memory, pair));
  return {words[0], words[1]};
}

void Builder::store_pair(MemoryRef memory, const Dim& pair, const std::array<Expr, 2>& words) {
  const Expr both =
      emit({Operation::Compose, {Base::U32, 2}, {words[0].id(), words[1].id(), kNoExpr, kNoExpr}});
  append({Kind::Store, both.id(), memory.id, address(memory, pair)});
}

void Builder::use_matrices(Base base) {
  kernel_.matrix = base == Base::I8 ? target_.byte_matrix : target_.matrix;
}

Expr Builder::load_matrix(Type type, MemoryRef memory, const Dim& index, MatrixLayout layout) {
  use_matrices(type.base);
  const Expr value = load_at(Kind::Load, memory, type, address(memory, index));
  blocks_.back().statements.back().layout = layout;
  return value;
}

void Builder::store_matrix(MemoryRef memory, const Dim& index, MatrixLayout layout,
                           const Expr& sums) {
  append({.kind = Kind::Store,
          .value = sums.id(),
          .memory = memory.id,
          .index = address(memory, index),
          .layout = layout});
}

Expr Builder::load_texel(MemoryRef texture, const Dim& texel, const Dim& plane) {
  return load_at(Kind::Load, texture, {Base::U32, kLanes}, value_of(texel).id(),
                 value_of(plane).id());
}

void Builder::store_texel(MemoryRef texture, int plane, const Expr& channels) {
  append({Kind::Store, channels.id(), texture.id, kNoExpr, {}, value_of(plane).id()});
}

Expr Builder::uniform_load(MemoryRef memory, const Dim& index) {
  return load_at(Kind::UniformLoad, memory, kernel_.memories[memory.id].type,
                 address(memory, index));
}

void Builder::store(MemoryRef memory, const Dim& index, const Expr& value) {
  if (!has_lanes(index)) {
    const Expr element = splat(value, kernel_.memories[memory.id].type.lanes);
    append({Kind::Store, hide_infinity(element.id()), memory.id, address(memory, index)});
  } else if (const auto quad = aligned_quad(index)) {
    append(
        {Kind::Store, hide_infinity(splat(value, kLanes).id()), memory.id, address(memory, *quad)});
  } else {
    for (int i = 0; i < kLanes; ++i) store(memory, at_lane(index, i), value[i]);
  }
}

void Builder::atomic(Kind kind, MemoryRef memory, const Dim& index, const Expr& value) {
  kernel_.memories[memory.id].atomic = true;
  append({kind, value.id(), memory.id, address(memory, index)});
}

void Builder::nest(Statement statement, const std::function<void(Statement&)>& body) {
  blocks_.push_back({++block_count_, {}});
  body(statement);
  statement.body = std::move(blocks_.back().statements);
  blocks_.pop_back();
  append(std::move(statement));
}

void Builder::if_then(const Expr& condition, const std::function<void()>& body) {
  if (const auto known = condition.literal()) {
    if (*known != 0) body();
    return;
  }
  nest({Kind::If, condition.id()}, [&](Statement& /*statement*/) { body(); });
}

void Builder::return_if(const Expr& condition) {
  if_then(condition, [&] { append({Kind::Return}); });
}

void Builder::break_if(const Expr& condition) {
  if_then(condition, [&] { append({Kind::Break}); });
}

void Builder::loop(const Dim& count, const std::function<void(const Dim& step)>& body) {
  if (count == 0) return;
  if (count == 1) {
    body(0);
    return;
  }
  // The test that ends the loop counts as a step.
  kernel_.loop_steps = kernel_.loop_steps + repeats_ * (upper_bound(count) + 1);
  const Dim outer_repeats = std::exchange(repeats_, repeats_ * upper_bound(count));
  nest({.kind = Kind::Loop, .index = value_of(count).id()}, [&](Statement& statement) {
    const Expr counter = define({Operation::Result, {Base::U32}}, blocks_.size() - 1);
    statement.value = counter.id();
    body(bind(counter, count.depth() > 0 ? upper_bound(count) : count));
  });
  repeats_ = outer_repeats;
}

void Builder::rolled_loop(const Dim& count, const std::function<void(const Dim& step)>& body) {
  loop(count, body);
  if (count != 0 && count != 1) blocks_.back().statements.back().stays_rolled = true;
}

void Builder::barrier() { append({Kind::Barrier}); }

void Builder::subgroup_barrier() { append({Kind::SubgroupBarrier}); }

}  // namespace weft::kernel
