// Pipelines, and the descriptor sets that give them their buffers.
#pragma once

#include "base/disk_cache.h"
#include "runtime/device/vulkan/memory.h"

namespace weft::device::vulkan {

struct GpuProgram final : Program {
  std::string name;
  std::vector<bool> writes;  // For each storage buffer.
  bool has_uniforms = false;
  bool reports_faults = false;
  SetLayoutHandle set_layout;
  PipelineLayoutHandle layout;
  PipelineHandle pipeline;
};

/// Compiles programs on any number of threads, and keeps pipeline caches on disk. Each program has
/// its own cache file, so a process reads only what it needs and overwrites no other's entries.
class Compiler {
 public:
  explicit Compiler(const Context& context);

  std::shared_ptr<GpuProgram> compile(const ProgramSource& source);

 private:
  PipelineHandle make_pipeline(const ProgramSource& source, VkPipelineLayout layout,
                               std::string_view failure);

  VkDevice device_;
  uint32_t required_subgroup_size_;  // Zero if there is no need to ask.
  std::string driver_key_;
  DiskCache disk_;
};

struct GpuBinding final : Binding {
  std::shared_ptr<const GpuProgram> program;
  std::vector<Range> ranges;
  std::shared_ptr<const DescriptorPoolHandle> pool;
  VkDescriptorSet set = VK_NULL_HANDLE;
};

/// Makes bindings. It fills one descriptor pool after another, and a pool is freed with its last
/// binding.
class Binder {
 public:
  explicit Binder(VkDevice device) : device_(device) {}

  std::shared_ptr<GpuBinding> bind(const ProgramPtr& program, std::span<const Range> ranges);

 private:
  void make_room(uint32_t storage_buffers);

  VkDevice device_;
  std::shared_ptr<const DescriptorPoolHandle> pool_;
  uint32_t sets_left_ = 0;
  uint32_t storage_buffers_left_ = 0;
};

}  // namespace weft::device::vulkan
