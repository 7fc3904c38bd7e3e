// Target: the capabilities and limits of a device, which are all that the compiler may know of it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

namespace weft {

/// Kernels load, compute and store vectors of this many elements wherever they can.
constexpr int kLanes = 4;

enum class Language : uint8_t { Wgsl, Glsl, SpirV };

/// What a driver's shader compiler does with infinities.
enum class Infinities : uint8_t {
  AssumedAbsent,  // As under fast-math, it may delete code in which it sees one.
  KeptOnRequest,  // A shader must ask, as with Vulkan's SignedZeroInfNanPreserve.
  Kept,
};

/// The tile of one tensor core (cooperative matrix) operation: float16 operands, `rows` by `depth`
/// and `depth` by `columns`, with float32 accumulators. Each size is a multiple of eight.
struct MatrixShape {
  int rows;
  int columns;
  int depth;

  bool operator==(const MatrixShape&) const = default;
};

/// Which element of a square cooperative matrix each register holds, where a thread has eight.
/// Bit i of `8 * thread + element` is bit `bits[i]` of the element's row-major position.
struct RegisterLayout {
  static constexpr int kElementBits = 3;
  std::array<int, 8> bits{};

  bool operator==(const RegisterLayout&) const = default;
};

struct MatrixRegisters {
  RegisterLayout left;
  RegisterLayout right;
  RegisterLayout sums;

  bool operator==(const MatrixRegisters&) const = default;
};

/// The defaults are WebGPU's default limits.
struct Target {
  /// Selects the renderer, and nothing else. Passes ask about capabilities instead.
  Language language = Language::Wgsl;

  /// If false, a kernel is a fragment shader. It has no workgroups and no shared memory, and each
  /// of its threads writes one texel of one texture, which the kernel cannot read.
  bool has_compute = true;
  /// The most planes that a texel may have; see TexelFormat.
  int max_planes = 1;
  /// About how many instructions one submission, or one draw, may take in all. A watchdog resets a
  /// GPU that works for long without a break: on Windows, after two seconds.
  int64_t max_submitted_work = INT64_MAX;

  int max_workgroup_threads = 256;
  int max_workgroups_per_axis = 65535;
  /// What a generated kernel may take. Where a core has little more than one workgroup may have,
  /// this is below the limit, so that several workgroups fit.
  int shared_memory_bytes = 16384;
  int shared_memory_limit = 16384;
  /// If false, shared memory is as slow as a buffer and barriers are costly, so templates let each
  /// thread work alone where they can.
  bool has_fast_shared_memory = true;
  /// If false, a thread that takes more than 128 registers spills, or is alone on its SIMD unit.
  bool has_many_registers = true;
  int max_storage_buffers = 8;
  /// A multiple of `binding_alignment`. A larger value is bound in segments of this size.
  int64_t max_binding_bytes = int64_t{128} << 20;
  int64_t max_buffer_bytes = int64_t{256} << 20;
  /// The required alignment of a binding's offset within its buffer.
  int binding_alignment = 256;
  /// The most iterations of all loops of one thread. Some drivers cut loops short beyond it.
  int64_t max_loop_steps = INT64_MAX;

  /// The minimum subgroup size, or zero if the device has no subgroup operations.
  int subgroup_size = 0;
  /// A kernel that uses subgroups has a multiple of this many threads, so every subgroup is full.
  int max_subgroup_size = 0;
  /// Set if there are tensor cores. The subgroup size is then fixed, and a multiple of `rows`.
  std::optional<MatrixShape> matrix;
  /// No API tells these layouts, so the engine finds them by a probe. With them, threads fill and
  /// read matrices in their registers, and need not pass them through shared memory.
  std::optional<MatrixRegisters> matrix_registers;
  /// Set if the tensor cores also multiply int8, with int32 sums. It has the rows and columns of
  /// `matrix`, and a depth of whole vectors that takes no more bytes.
  std::optional<MatrixShape> byte_matrix;
  /// Whether there is a dot product of four packed int8.
  bool has_byte_dot = false;
  /// Whether one instruction rounds to float16 as IEEE 754 does.
  bool rounds_to_half = false;
  /// Whether instructions add and multiply float64 as IEEE 754 does, subnormals included.
  bool has_float64 = false;
  Infinities infinities = Infinities::AssumedAbsent;

  /// The number of cores (SMs, CUs). No API reports it, so it is estimated from the kind of device.
  int compute_units = 32;

  /// The largest tensor. Beyond `max_buffer_bytes` it lies in several buffers, each of whole
  /// segments.
  int64_t max_tensor_bytes() const {
    constexpr int kMaxSegments = 15;
    const int segments = has_compute ? std::min(max_storage_buffers - 1, kMaxSegments) : 1;
    return std::max(max_buffer_bytes, segments * max_binding_bytes);
  }

  /// About how many threads keep the device busy, in compute shaders and in fragment shaders.
  int64_t threads_to_fill() const { return int64_t{1024} * compute_units; }
  int64_t fragments_to_fill() const { return int64_t{256} * compute_units; }

  bool operator==(const Target&) const = default;
};

}  // namespace weft
