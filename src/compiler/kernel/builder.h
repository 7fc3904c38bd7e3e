// Builds a Kernel, with common subexpression elimination and loop-invariant code motion.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "base/target.h"
#include "compiler/kernel/expr.h"

namespace weft::kernel {

/// A Storage buffer, a Shared array or a Local variable.
struct MemoryRef {
  int id = -1;
};

/// The coordinate that stands for all lanes of a vector at once. Whatever depends on it is a
/// vector.
const Dim& lane();
inline bool has_lanes(const Dim& dim) { return dim.depends_on(lane()); }
inline Dim at_lane(const Dim& dim, int index) { return dim.substitute(lane(), index); }
/// Returns `q` if `dim` is `4 * q + lane`. Such a quad is four neighbours from a multiple of four.
std::optional<Dim> aligned_quad(const Dim& dim);
Dim quad_lanes(const Dim& quad);

/// Addresses are Dims, so that they simplify before any code exists.
class Builder {
 public:
  /// A sliceable kernel can be run a part of its grid at a time.
  explicit Builder(const Target& target, bool is_sliceable = false);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const Target& target() const { return target_; }
  void set_launch(int threads, std::array<Dim, 3> workgroups);
  void use_subgroups() { kernel_.uses_subgroups = true; }
  /// Sets the shape of the kernel's matrices to the target's for those with this base.
  void use_matrices(Base base = Base::F16);
  /// From now on, a Storage scalar whose lane in its vector is constant comes from a load of that
  /// whole vector, which its neighbours then share.
  void widen_loads() { widens_loads_ = true; }
  Kernel finish();
  /// About how many instructions one thread takes, at most, for all that was added so far.
  double work() const { return work_; }

  Expr emit(Expression expression);
  const Expression& expression(ExprId id) const { return kernel_.expressions[id]; }
  /// Whether statements added now may use `value`.
  bool in_scope(const Expr& value) const;
  Expr literal(Type type, uint32_t bits);
  Expr number(Type type, double value);
  Expr boolean(bool value) { return literal({Base::Bool}, value ? 1 : 0); }
  /// A U32 that the host supplies, even if it is constant: the source does not depend on it.
  Expr uniform(const Dim& size);
  /// A U32 zero that no shader compiler can constant-fold.
  Expr unknown_zero() { return uniform(0); }
  /// The workgroup's position in the whole grid.
  Expr group_id(uint32_t axis);

  /// A Dim's value as a U32, modulo 2^32.
  Expr value_of(const Dim& dim);
  /// A coordinate with the given U32 value, which must be below `extent`.
  Dim bind(const Expr& value, const Dim& extent);
  /// Whether `0 <= dim < extent`.
  Expr within(const Dim& dim, const Dim& extent);
  /// `dim` where it is within `extent`, and elsewhere some coordinate that is.
  Dim clamp(const Dim& dim, const Dim& extent);
  /// Makes a run fail unless `size` fits in 32 signed bits.
  void require_indexable(const Dim& size);

  MemoryRef storage(Base base, bool written);
  MemoryRef texture(int planes, bool written);
  MemoryRef shared(Type type, int count);
  MemoryRef variable(const Expr& initial);

  /// A Storage index counts scalars, and may have lanes. A variable takes no index.
  Expr load(MemoryRef memory, const Dim& index = 0);
  void store(MemoryRef memory, const Dim& index, const Expr& value);
  void assign(MemoryRef variable, const Expr& value) { store(variable, 0, value); }
  /// These two move the Storage words `2 * pair` and the next as one.
  std::array<Expr, 2> load_pair(MemoryRef memory, const Dim& pair);
  void store_pair(MemoryRef memory, const Dim& pair, const std::array<Expr, 2>& words);
  /// A whole subgroup loads or stores a cooperative matrix together, at one index of a Shared
  /// array.
  Expr load_matrix(Type type, MemoryRef memory, const Dim& index, MatrixLayout layout);
  void store_matrix(MemoryRef memory, const Dim& index, MatrixLayout layout, const Expr& sums);
  /// These two move four U32 channels, of which the texture may have fewer.
  Expr load_texel(MemoryRef texture, const Dim& texel, const Dim& plane);
  void store_texel(MemoryRef texture, int plane, const Expr& channels);
  Expr uniform_load(MemoryRef memory, const Dim& index);
  void atomic(Statement::Kind kind, MemoryRef memory, const Dim& index, const Expr& value);

  void if_then(const Expr& condition, const std::function<void()>& body);
  void return_if(const Expr& condition);
  /// Leaves the innermost loop. All threads of a workgroup must agree on the condition.
  void break_if(const Expr& condition);
  /// Runs `body` for each step below `count`, which must not be negative.
  void loop(const Dim& count, const std::function<void(const Dim& step)>& body);
  /// For a body that is scheduled by hand. Unrolled, it would spill registers and miss the
  /// instruction cache.
  void rolled_loop(const Dim& count, const std::function<void(const Dim& step)>& body);
  void barrier();
  void subgroup_barrier();

 private:
  struct Block {
    int serial = 0;
    std::vector<Statement> statements;
  };

  /// The block that defines an expression.
  struct Home {
    size_t depth;
    int serial;
  };

  struct ExpressionHash {
    size_t operator()(const Expression& expression) const;
  };

  Expr define(const Expression& expression, size_t depth);
  Expr uniform_at(size_t index);
  ExprId hide_infinity(ExprId id);
  void append(Statement statement) { blocks_.back().statements.push_back(std::move(statement)); }
  void nest(Statement statement, const std::function<void(Statement&)>& body);
  MemoryRef declare(const Memory& memory);
  Expr load_at(Statement::Kind kind, MemoryRef memory, Type type, ExprId index,
               ExprId plane = kNoExpr);
  ExprId address(MemoryRef memory, const Dim& index);
  Expr lower_sum(const Dim& dim);
  Expr lower_atom(const Dim::Atom& atom);
  Expr lower_operand(const Dim& dim);

  Target target_;
  Kernel kernel_;
  std::vector<Block> blocks_;  // Those that are open, outermost first.
  int block_count_ = 0;
  Dim repeats_ = 1;  // How often the open loops run what is added now.
  double work_ = 0;
  bool widens_loads_ = false;
  std::vector<Home> homes_;
  std::unordered_map<Expression, ExprId, ExpressionHash> numbering_;
  std::map<std::tuple<int, ExprId, ExprId, int>, Expr> read_only_loads_;
  std::vector<Expr> coordinates_;  // By id, less one.
  std::map<std::pair<ExprId, uint64_t>, Dim> bound_;
  std::unordered_map<Dim, Expr, DimHash> lowered_;
};

}  // namespace weft::kernel
