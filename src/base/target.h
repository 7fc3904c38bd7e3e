#pragma once

#include <cstdint>
#include <optional>

namespace weft {

/// Kernels load, compute and store vectors of this many elements wherever they can.
constexpr int kLanes = 4;

enum class Language : uint8_t { Wgsl, Glsl, SpirV };

/// One step of a matrix unit: float16 operands, `rows` by `depth` and `depth` by `columns`, into
/// float32 sums. Each size is a multiple of eight.
struct MatrixShape {
  int rows;
  int columns;
  int depth;

  bool operator==(const MatrixShape&) const = default;
};

/// What the compiler may know of a device. The defaults are WebGPU's default limits.
struct Target {
  /// Only the choice of a renderer depends on it. Passes ask about what a device can do.
  Language language = Language::Wgsl;

  /// If false, a kernel is a fragment shader. It has no workgroups and no shared memory, and each
  /// of its threads writes one texel of one texture, which the kernel cannot read.
  bool has_compute = true;
  /// The most planes that such a texel may have.
  int max_planes = 1;
  /// About how many instructions one draw may take in all, so that no watchdog ends it.
  int64_t max_draw_work = INT64_MAX;

  int max_workgroup_threads = 256;
  int max_workgroups_per_axis = 65535;
  int shared_memory_bytes = 16384;
  /// If false, shared memory is as slow as a buffer and barriers are costly, so templates let each
  /// thread work alone where they can.
  bool sharing_pays = true;
  int max_storage_buffers = 8;
  /// A multiple of the alignment. A larger value is bound as consecutive windows of this size.
  int64_t max_binding_bytes = int64_t{128} << 20;
  int64_t max_buffer_bytes = int64_t{256} << 20;
  /// What the offset of a binding within its buffer must be a multiple of.
  int binding_alignment = 256;
  /// How many steps a thread may take over all of its loops. Some drivers end them early beyond it.
  int64_t max_loop_steps = INT64_MAX;

  /// The fewest threads that a subgroup has, or zero if they cannot exchange values.
  int subgroup_size = 0;
  /// A kernel that uses subgroups has a multiple of this many threads, so that all of them are
  /// full.
  int max_subgroup_size = 0;
  /// Set if a subgroup can multiply matrices. Its size is then fixed, and a multiple of the rows.
  std::optional<MatrixShape> matrix;
  /// Whether one instruction rounds to float16 as IEEE 754 does.
  bool rounds_to_half = false;
  /// Whether instructions add and multiply float64 as IEEE 754 does, subnormals included.
  bool has_float64 = false;

  /// How many workgroups run side by side, each with a core to itself. No API tells; a device
  /// estimates it from its kind.
  int compute_units = 32;

  /// About how many threads keep the device busy, in compute shaders and in fragment shaders.
  int64_t threads_to_fill() const { return int64_t{1024} * compute_units; }
  int64_t fragments_to_fill() const { return int64_t{256} * compute_units; }

  bool operator==(const Target&) const = default;
};

}  // namespace weft
