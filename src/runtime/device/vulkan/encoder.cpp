#include "runtime/device/vulkan/encoder.h"

#include <algorithm>

#include "runtime/device/vulkan/program.h"

namespace weft::device::vulkan {
namespace {

using Stages = VkPipelineStageFlags;

constexpr Stages kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr Stages kTransfer = VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr Stages kHost = VK_PIPELINE_STAGE_HOST_BIT;

Stages stage_of(const Command& command) { return is_dispatch(command) ? kCompute : kTransfer; }

VkAccessFlags writes_in(Stages stages) {
  VkAccessFlags flags = 0;
  if ((stages & kCompute) != 0) flags |= VK_ACCESS_SHADER_WRITE_BIT;
  if ((stages & kTransfer) != 0) flags |= VK_ACCESS_TRANSFER_WRITE_BIT;
  return flags;
}

VkAccessFlags reads_in(Stages stages) {
  VkAccessFlags flags = 0;
  if ((stages & kCompute) != 0) flags |= VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT;
  if ((stages & kTransfer) != 0) flags |= VK_ACCESS_TRANSFER_READ_BIT;
  if ((stages & kHost) != 0) flags |= VK_ACCESS_HOST_READ_BIT;
  return flags;
}

// A global memory barrier: per-buffer barriers are no cheaper on any driver.
void add_barrier(VkCommandBuffer target, Stages before, Stages after) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = writes_in(before),
                                .dstAccessMask = reads_in(after) | writes_in(after)};
  vk().CmdPipelineBarrier(target, before, after, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void begin_recording(VkCommandBuffer target, VkCommandBufferUsageFlags usage, Stages stages) {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = usage};
  check(vk().BeginCommandBuffer(target, &info), "cannot record commands");
  if (stages != 0) add_barrier(target, kCompute | kTransfer, stages);
}

void end_recording(VkCommandBuffer target) {
  check(vk().EndCommandBuffer(target), "cannot record commands");
}

Access access_to(const Range& range, bool writes) {
  return {range.buffer->id(), range.offset, range.size, writes};
}

/// Calls `visit` with each range that the command uses, and whether the range is written.
void for_each_range(const Command& command, const auto& visit) {
  if (const auto* copy = std::get_if<Copy>(&command)) {
    visit(copy->from, false);
    visit(copy->to, true);
  } else if (const auto* clear = std::get_if<Clear>(&command)) {
    visit(clear->range, true);
  } else {
    const auto& binding = static_cast<const GpuBinding&>(*std::get<Dispatch>(command).binding);
    const std::vector<bool>& writes = binding.program->writes;
    for (size_t i = 0; i < binding.ranges.size(); ++i) {
      visit(binding.ranges[i], i < writes.size() && writes[i]);
    }
  }
}

/// The fault word's index among the command's ranges. At precision f16 most kernels bind that word,
/// and it must not serialise them. Empty under the validation layer, which would report a race.
std::optional<size_t> fault_word_of(const Command& command) {
  const auto* dispatch = std::get_if<Dispatch>(&command);
  if (dispatch == nullptr || vk().is_validated) return std::nullopt;
  const GpuProgram& program = *static_cast<const GpuBinding&>(*dispatch->binding).program;
  return program.reports_faults ? std::optional(program.writes.size() - 1) : std::nullopt;
}

void add_command(VkCommandBuffer target, const Copy& copy) {
  if (copy.from.size == 0) return;
  const VkBufferCopy region{static_cast<VkDeviceSize>(copy.from.offset),
                            static_cast<VkDeviceSize>(copy.to.offset),
                            static_cast<VkDeviceSize>(copy.from.size)};
  vk().CmdCopyBuffer(target, buffer_of(copy.from).handle(), buffer_of(copy.to).handle(), 1,
                     &region);
}

void add_command(VkCommandBuffer target, const Clear& clear) {
  const Range& range = clear.range;
  if (range.size == 0) return;
  vk().CmdFillBuffer(target, buffer_of(range).handle(), range.offset, range.size, 0);
}

void add_command(VkCommandBuffer target, const Dispatch& dispatch) {
  const auto& binding = static_cast<const GpuBinding&>(*dispatch.binding);
  const GpuProgram& program = *binding.program;
  vk().CmdBindPipeline(target, VK_PIPELINE_BIND_POINT_COMPUTE, program.pipeline.get());
  vk().CmdBindDescriptorSets(target, VK_PIPELINE_BIND_POINT_COMPUTE, program.layout.get(), 0, 1,
                             &binding.set, 0, nullptr);
  const auto [x, y, z] = dispatch.workgroups;
  vk().CmdDispatch(target, x, y, z);
}

/// `query` is the next unused one of `timestamps`.
void record_commands(VkCommandBuffer target, std::span<const Command> commands,
                     VkQueryPool timestamps, uint32_t& query) {
  // A barrier names only the stages on either side, so most are from compute to compute.
  std::vector<Stages> stages_from(commands.size() + 1);
  for (size_t i = commands.size(); i-- > 0;) {
    stages_from[i] = stages_from[i + 1] | stage_of(commands[i]);
  }
  begin_recording(target, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, stages_from[0]);

  const bool is_timed = timestamps != VK_NULL_HANDLE;
  if (const auto dispatches = std::ranges::count(commands, kCompute, stage_of);
      is_timed && dispatches > 0) {
    vk().CmdResetQueryPool(target, timestamps, query, 2 * static_cast<uint32_t>(dispatches));
  }
  const auto stamp = [&](const Command& command) {
    if (!is_timed || stage_of(command) != kCompute) return;
    vk().CmdWriteTimestamp(target, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, query++);
  };

  Hazards hazards;
  std::vector<Access> accesses;
  Stages since_barrier = 0;
  for (size_t i = 0; i < commands.size(); ++i) {
    accesses.clear();
    for_each_range(commands[i], [&](const Range& range, bool writes) {
      accesses.push_back(access_to(range, writes));
    });
    if (const auto flag = fault_word_of(commands[i])) accesses[*flag].sets_flag = true;
    if (is_timed ? i > 0 : hazards.needs_barrier(accesses)) {
      add_barrier(target, std::exchange(since_barrier, 0), stages_from[i]);
    }
    since_barrier |= stage_of(commands[i]);
    stamp(commands[i]);
    std::visit([&](const auto& command) { add_command(target, command); }, commands[i]);
    stamp(commands[i]);
  }
  end_recording(target);
}

}  // namespace

Encoder::Encoder(const Context& context) : device_(context.device) {
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = context.adapter.queue_family};
  pool_ =
      create<CommandPoolHandle>(vk().CreateCommandPool, device_, info, "cannot record commands");
}

CommandBufferHandle Encoder::make_command_buffer() {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                         .commandBufferCount = 1};
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  check(vk().AllocateCommandBuffers(device_, &info, &buffer), "cannot record commands");
  return {buffer, {device_, pool_.get()}};
}

std::shared_ptr<GpuBatch> Encoder::make_batch(std::vector<Command> commands,
                                              VkQueryPool timestamps) {
  auto batch = std::make_shared<GpuBatch>();
  uint32_t query = 0;
  for (std::span<const Command> rest = commands; !rest.empty();) {
    VkCommandBuffer target = batch->submissions.emplace_back(make_command_buffer()).get();
    record_commands(target, take_submission(rest), timestamps, query);
  }
  std::vector<GpuBuffer*>& buffers = batch->buffers;
  for (const Command& command : commands) {
    for_each_range(command,
                   [&](const Range& range, bool) { buffers.push_back(&buffer_of(range)); });
  }
  std::ranges::sort(buffers);
  buffers.erase(std::unique(buffers.begin(), buffers.end()), buffers.end());
  batch->commands = std::move(commands);
  return batch;
}

void Encoder::begin_transfers(VkCommandBuffer target) {
  begin_recording(target, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, kTransfer);
  transfer_hazards_.clear();
}

void Encoder::add_transfer(VkCommandBuffer target, const Copy& copy) {
  const std::array accesses{access_to(copy.from, false), access_to(copy.to, true)};
  if (transfer_hazards_.needs_barrier(accesses)) add_barrier(target, kTransfer, kTransfer);
  add_command(target, copy);
}

void Encoder::end_transfers(VkCommandBuffer target, bool for_host) {
  if (for_host) add_barrier(target, kTransfer, kHost);
  end_recording(target);
}

}  // namespace weft::device::vulkan
