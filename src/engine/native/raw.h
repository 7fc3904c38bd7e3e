// Buffers and shaders that are used directly, outside any graph. The public Buffer and Pipeline
// check their arguments and then call these.
#pragma once

#include "engine/gpu_engine.h"

namespace weft::engine {

using RawRange = device::Range;

/// A mutable buffer. Offsets and sizes are in bytes, and must lie within it.
class RawBuffer {
 public:
  /// The contents are undefined at first.
  RawBuffer(const GpuEngine& engine, int64_t size, bool holds_uniforms);

  RawRange range(int64_t offset, int64_t size) const { return memory_->range(offset, size); }
  void clear(int64_t size) const;
  void write(int64_t offset, std::span<const std::byte> bytes) const;
  Array read(int64_t offset, int64_t size) const;
  /// Copies the first `size` bytes of `array` to the start of this buffer.
  void copy_from(const DeviceArrayPtr& array, int64_t size) const;
  /// A copy of `size` bytes from `offset` on, as an array of this type and shape.
  DeviceArrayPtr copy_to_array(int64_t offset, int64_t size, DType dtype, Shape shape) const;

 private:
  void start(device::Command command) const;

  runtime::RuntimePtr runtime_;
  runtime::AllocationPtr memory_;
};

/// A built shader.
class RawProgram {
 public:
  /// Throws a Device error with the driver's log if the shader does not compile.
  RawProgram(GpuEngine& engine, const plan::Program& program);
  RawProgram(const RawProgram&) = delete;
  RawProgram& operator=(const RawProgram&) = delete;
  ~RawProgram();

  /// Starts the shader on `ranges`, which are in the order of its signature.
  void dispatch(std::span<const RawRange> ranges, std::array<int64_t, 3> workgroups) const;

 private:
  runtime::RuntimePtr runtime_;
  std::string name_;
  device::ProgramPtr program_;
};

}  // namespace weft::engine
