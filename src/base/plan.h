// Plan: the compiler's output and the runtime's input. It holds the shaders, buffers and dispatches
// that run a graph, for any values of its size symbols.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/decision.h"
#include "base/dims.h"
#include "base/dtype.h"
#include "base/shader_signature.h"
#include "base/target.h"
#include "base/texel_format.h"

namespace weft::plan {

/// Shaders read and write whole vectors, so every binding's size is a multiple of this.
constexpr int64_t kBufferGranule = 16;

/// A compute shader whose entry point is `main`. Its bindings, all in group 0, are the storage
/// buffers in order and then, if it takes uniforms, one uniform buffer of 32-bit integers.
struct Program {
  std::string name;          // Letters, digits and underscores.
  std::string source;        // Programs with the same source are the same program.
  std::vector<bool> writes;  // For each storage buffer.
  int uniform_count = 0;
  bool uses_subgroups = false;
  std::shared_ptr<const ShaderSignature> signature;  // Set only for a user's WGSL shader.
  bool reports_faults = false;  // Whether its last storage buffer is the fault word.
};

/// A buffer that dispatches bind.
struct Slot {
  enum class Kind {
    Input,    // The graph's Input number `index`, row-major.
    Weight,   // The graph's Weight number `index`, row-major.
    Folded,   // The folded constant number `index` of the compilation.
    Scratch,  // Holds one intermediate after another, and nothing between runs.
    Result,   // Holds an output, so it belongs to the caller after a run.
    Fault,    // One word. Zero before a run; after it, see Plan::faults.
  };

  Kind kind;
  int64_t index = 0;
  /// The size in bytes of each value that the slot holds at some time. The buffer needs room for
  /// the largest, rounded up to kBufferGranule.
  Dims sizes;
  TexelFormat format;
};

/// A value that a dispatch reads or writes.
struct Operand {
  int slot;
  DType dtype;
  Dims shape;

  Dim bytes() const { return product(shape) * stored_size_of(dtype); }
};

/// A slot from `byte_offset` on, as far as the target can bind. A larger value of static size is
/// bound in segments, with one binding each, in order. A value of symbolic size has one binding.
struct Binding {
  int slot;
  int64_t byte_offset = 0;
  // For step counters, and for a user's shader, which may ask for an array's length, or add to its
  // output.
  int64_t exact_bytes = 0;
  bool zeroed = false;
};

struct Dispatch {
  int program;
  std::vector<Binding> bindings;  // One for each of the program's storage buffers.
  /// Each must fit in 32 signed bits, or the tensors are too large to index.
  Dims uniforms;
  /// No axis exceeds the target's limit. If any is zero, the dispatch is skipped.
  std::array<Dim, 3> workgroups;
  Dim loop_steps;  // The most loop iterations that one thread runs.
  /// How often it runs, each time after the last has ended. Its bindings are zeroed only once.
  Dim repeats = 1;
  /// About how many instructions all repeats take. Zero if the target has no watchdog.
  Dim work;
  /// If set, the first three uniforms are added to the workgroup's position, so that the runtime
  /// can launch the grid a slice at a time.
  bool is_sliceable = false;

  // The remaining members are for reports and checks.
  std::string kind;  // The name of a schedule::Kind.
  std::vector<std::string> sources;
  std::vector<Operand> reads;
  std::vector<Operand> writes;
  Dim flops;
  Dim bytes;
  std::vector<Decision> decisions;  // The choices among several candidates behind this kernel.

  /// The name of the node whose result the kernel writes. It may be empty.
  std::string last_source() const { return sources.empty() ? "" : sources.back(); }
};

/// A row-major tensor at `byte_offset` of a slot. Several outputs may share a slot, and the slot
/// may be of any kind but Scratch and Fault. An Input slot is written only if it was donated.
struct Output {
  int slot;
  int64_t byte_offset = 0;  // A multiple of the target's binding alignment.
  DType dtype;
  Dims shape;
};

struct Plan {
  std::vector<Program> programs;
  std::vector<Slot> slots;
  std::vector<Dispatch> dispatches;  // In order.
  std::vector<Output> outputs;
  /// If this slot's first word is n > 0 after a run, the run failed and `faults[n - 1]` says why.
  std::optional<int> fault_slot;
  std::vector<std::string> faults;
  /// The bytes of inputs, intermediates and outputs that are alive during each dispatch. The
  /// largest is the least that any memory plan could use.
  Dims live_bytes;

  /// Names a kernel in an error message.
  std::string describe(const Dispatch& dispatch) const;
};

/// The value of a Folded slot: one that depends on weights alone, such as packed filters.
struct Constant {
  /// Constants with the same identity have the same value, in any compilation of one model.
  std::shared_ptr<const void> identity;
  /// Computes the value as its first output, from Weight slots alone and with no size symbols.
  Plan plan;
};

/// Throws TooLarge if an operand exceeds the largest tensor, or the bindings that the plan gives
/// it.
void check_operand_sizes(const Plan& plan, const SymbolValues& sizes, const Target& target);

/// The distinct byte sizes of the plan's operands that are symbolic and could exceed a binding.
Dims symbolic_operand_bytes(const Plan& plan, const Target& target);
/// Whether the largest of `bytes` is too large for one binding, yet not for the device.
bool outgrows_binding(const Dims& bytes, const SymbolValues& sizes, const Target& target);

}  // namespace weft::plan
