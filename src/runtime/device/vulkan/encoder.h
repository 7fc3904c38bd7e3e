// Turns commands into command buffers, with barriers where they are needed.
#pragma once

#include "runtime/device/vulkan/hazards.h"
#include "runtime/device/vulkan/memory.h"

namespace weft::device::vulkan {

struct CommandBufferFreer {
  VkDevice device = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  void operator()(VkCommandBuffer buffer) const {
    vk().FreeCommandBuffers(device, pool, 1, &buffer);
  }
};

using CommandBufferHandle =
    std::unique_ptr<std::remove_pointer_t<VkCommandBuffer>, CommandBufferFreer>;

struct GpuBatch final : Batch {
  std::vector<Command> commands;
  std::vector<GpuBuffer*> buffers;  // The distinct buffers that the commands use.
  std::vector<CommandBufferHandle> submissions;
};

/// Every command buffer begins with a barrier, so work takes effect in the order of submission.
class Encoder {
 public:
  explicit Encoder(const Context& context);

  /// With `timestamps`, each dispatch runs alone, between the next two of those queries.
  std::shared_ptr<GpuBatch> make_batch(std::vector<Command> commands,
                                       VkQueryPool timestamps = VK_NULL_HANDLE);

  CommandBufferHandle make_command_buffer();

  // A command buffer for one submission is filled a copy at a time.
  void begin_transfers(VkCommandBuffer target);
  void add_transfer(VkCommandBuffer target, const Copy& copy);
  /// With `for_host`, the host may read the results once the submission has finished.
  void end_transfers(VkCommandBuffer target, bool for_host);

 private:
  VkDevice device_;
  CommandPoolHandle pool_;
  Hazards transfer_hazards_;
};

}  // namespace weft::device::vulkan
