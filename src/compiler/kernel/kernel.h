// The kernel IR: pure expressions in single-assignment form, inside ordered statements.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/dims.h"
#include "base/target.h"

namespace weft::kernel {

/// Memory holds only the first four. The last two are the types of tensor cores' operands.
enum class Base : uint8_t { Bool, I32, U32, F32, F16, I8 };

/// The last three are cooperative matrices in the target's shape, which a subgroup holds together.
/// F16 operands have F32 sums, and I8 operands have I32 sums.
enum class Form : uint8_t { Plain, Left, Right, Sum };

struct Type {
  Base base;
  int lanes = 1;  // One or kLanes; two only to move a pair of words.
  Form form = Form::Plain;

  bool operator==(const Type&) const = default;
};

enum class Operation : uint8_t {
  // Available everywhere, without a statement.
  Literal,   // `payload` holds the bits of each lane.
  Uniform,   // Number `payload`.
  ThreadId,  // Within the workgroup; in a fragment shader, the number of its texel.
  GroupId,   // Along axis `payload`.
  // Given by a Load or a Loop.
  Result,
  // Given by a Let. Operands have the result's lanes, but for those of the next seven.
  AddDoubles,  // Two float64s, each as its low and its high word, give the pair of words of one.
  MultiplyDoubles,
  Splat,
  Compose,     // Also a matrix, from a thread's eight elements: as four words, or two F32 vectors.
  Extract,     // Lane `payload`, or that element of a thread's share of a Sum matrix.
  UnpackHalf,  // The float16 in half `payload` of a scalar.
  PackHalves,  // Two scalars, rounded to float16, in one word.
  ShuffleXor,  // Its operand in the subgroup's thread whose number differs by the bits `payload`.
  Opaque,      // Its operand, hidden from a shader compiler's constant evaluation.
  Convert,
  Bitcast,
  Neg,
  Not,
  Abs,
  Exp,
  Log,
  Sqrt,
  Floor,
  Ceil,
  Round,
  Add,
  Sub,
  Mul,
  Div,  // An integer divisor is never zero; nor is that of Rem.
  Rem,
  Min,  // Unspecified for NaN; so is Max.
  Max,
  And,
  Or,
  Xor,
  ShiftLeft,  // Counts are U32, and below 32.
  ShiftRight,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  DotBytes,  // The I32 dot product of two U32s, each as four signed bytes.
  Fma,       // Of matrices too: (Left, Right, Sum).
  Select,    // (condition, if true, if false)
};

/// An index into Kernel::expressions.
using ExprId = int;
constexpr ExprId kNoExpr = -1;

struct Expression {
  Operation operation;
  Type type;
  std::array<ExprId, kLanes> operands = {kNoExpr, kNoExpr, kNoExpr, kNoExpr};
  uint32_t payload = 0;

  bool operator==(const Expression&) const = default;
};

enum class Space : uint8_t { Storage, Shared, Local };

struct Memory {
  Space space;
  /// Of an element. A Storage buffer may be accessed as scalars and as vectors, whatever this says.
  Type type;
  int count = 0;  // Of a Shared array's elements.
  bool written = false;
  bool atomic = false;
  /// Set for Storage that is a texture, which is accessed a plane of a texel at a time.
  int planes = 0;
};

/// How a matrix lies in a Shared array, whatever the type of that array's elements.
struct MatrixLayout {
  int stride = 0;  // From one row or column to the next, in those elements.
  bool column_major = false;
};

struct Statement {
  enum class Kind : uint8_t {
    Let,          // Computes `value`.
    Load,         // `value` = `memory[index]`. An index counts in units of the value's type.
    UniformLoad,  // A Load of Shared memory between barriers, on which control flow may depend.
    Store,
    AtomicAnd,
    AtomicOr,
    AtomicMin,
    If,    // `value` is the condition.
    Loop,  // `value` counts from zero up to `index`.
    Barrier,
    SubgroupBarrier,
    Break,  // Leaves the innermost Loop.
    Return,
  };

  Kind kind;
  ExprId value = kNoExpr;
  int memory = -1;
  ExprId index = kNoExpr;
  std::vector<Statement> body;
  /// In a texture, `index` is the texel. A Store has none: it writes the thread's own.
  ExprId plane = kNoExpr;
  MatrixLayout layout;
  bool stays_rolled = false;  // For a Loop: asks the driver not to unroll it.
};

struct Kernel {
  int threads = 1;  // In a workgroup.
  /// If set, subgroups are full, and each holds consecutive threads.
  bool uses_subgroups = false;
  /// If set, the driver must be asked to keep float32 infinities, NaNs and signed zeros.
  bool asks_for_infinities = false;
  /// See plan::Dispatch::is_sliceable.
  bool is_sliceable = false;
  std::optional<MatrixShape> matrix;
  std::array<Dim, 3> workgroups = {1, 1, 1};
  Dims uniforms;
  /// The most steps that one thread takes, over all of its loops.
  Dim loop_steps;
  /// Storage buffers are bound in their order here.
  std::vector<Memory> memories;
  std::vector<Expression> expressions;
  std::vector<Statement> body;
};

/// How often statements and live expressions refer to each expression.
std::vector<int> count_uses(const Kernel& kernel);

/// Drops the Lets and Loads that nothing uses.
void remove_dead_code(Kernel& kernel);

}  // namespace weft::kernel
