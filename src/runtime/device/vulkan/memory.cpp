#include "runtime/device/vulkan/memory.h"

#include <algorithm>

#include "base/math.h"

namespace weft::device::vulkan {
namespace {

// Blocks double in size between these limits, so that a small model takes little.
constexpr int64_t kSmallestBlock = 1 << 20;
constexpr int64_t kLargestBlock = 64 << 20;
// A larger buffer gets a dedicated block, which is freed with the buffer.
constexpr int64_t kLargestSuballocation = kLargestBlock / 4;

// How much of a discrete GPU's memory the host can map without a resizable BAR.
constexpr VkDeviceSize kSmallBarBytes = 256 << 20;

constexpr VkMemoryPropertyFlags kOnDevice = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

bool has_all(VkMemoryPropertyFlags flags, VkMemoryPropertyFlags wanted) {
  return (flags & wanted) == wanted;
}

bool is_staging(Residence residence) {
  return residence == Residence::Upload || residence == Residence::Download;
}

}  // namespace

Allocator::Allocator(const Context& context) : context_(context) {
  vk().GetPhysicalDeviceMemoryProperties(context.adapter.handle, &properties_);
}

std::vector<uint32_t> Allocator::rank_types(uint32_t allowed, Residence residence) const {
  const bool is_unified = context_.adapter.has_unified_memory;
  const auto flags_of = [&](uint32_t type) { return properties_.memoryTypes[type].propertyFlags; };
  // A discrete card does not spill into the host's memory, which would be slow and unnoticed.
  const bool must_be_on_card = residence == Residence::Device && !is_unified;
  const VkMemoryPropertyFlags required =
      is_staging(residence) ? kMappable : (must_be_on_card ? kOnDevice : 0);
  std::vector<uint32_t> types;
  for (uint32_t type = 0; type < properties_.memoryTypeCount; ++type) {
    const bool is_ordinary = has_all(kOnDevice | kMappable | kCached, flags_of(type));
    if ((allowed >> type & 1) != 0 && is_ordinary && has_all(flags_of(type), required)) {
      types.push_back(type);
    }
  }
  std::ranges::stable_sort(types, std::greater{}, [&](uint32_t type) {
    const bool on_device = has_all(flags_of(type), kOnDevice);
    const bool is_mappable = has_all(flags_of(type), kMappable);
    if (residence == Residence::Device) return std::pair(on_device, int{is_mappable == is_unified});
    if (residence == Residence::Host) return std::pair(is_mappable && !on_device, int{on_device});
    // Writing straight across the bus saves a second crossing, if all of the card can be mapped.
    const VkDeviceSize heap = properties_.memoryHeaps[properties_.memoryTypes[type].heapIndex].size;
    const bool wants_device = residence == Residence::Upload && heap > kSmallBarBytes;
    return std::pair(has_all(flags_of(type), kCached) == (residence == Residence::Download),
                     on_device ? (wants_device ? 1 : -1) : 0);
  });
  return types;
}

Allocator::Suballocation Allocator::allocate(int64_t size, Residence residence, Hint hint) {
  const std::string failure = fmt::format("cannot allocate {} bytes on the device", size);
  if (const int64_t most = context_.adapter.target.max_buffer_bytes; size > most) {
    fail(ErrorKind::OutOfMemory, "{}: its largest buffer has {}", failure, most);
  }
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (!is_staging(residence)) {
    usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  }
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = static_cast<VkDeviceSize>(size),
                                .usage = usage};
  Suballocation piece{create<BufferHandle>(vk().CreateBuffer, context_.device, info, failure)};
  VkMemoryRequirements needs;
  vk().GetBufferMemoryRequirements(context_.device, piece.buffer.get(), &needs);
  // Rows of a tensor then start on whole lines of the GPU's cache.
  const auto alignment = std::max<int64_t>(static_cast<int64_t>(needs.alignment), 256);
  // Rounding up leaves no tiny gaps to slow down later searches.
  piece.size = round_up(static_cast<int64_t>(needs.size), alignment);

  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (const uint32_t type : rank_types(needs.memoryTypeBits, residence)) {
    result = place(piece, alignment, type, hint);
    if (result == VK_SUCCESS) break;
  }
  check(result, "{}", failure);

  const Block& block = *piece.block;
  if (block.mapped != nullptr &&
      (residence != Residence::Device || context_.adapter.has_unified_memory)) {
    piece.mapped = block.mapped + piece.offset;
  }
  result =
      vk().BindBufferMemory(context_.device, piece.buffer.get(), block.memory.get(), piece.offset);
  if (result != VK_SUCCESS) free(piece);
  check(result, "{}", failure);
  return piece;
}

VkResult Allocator::place(Suballocation& piece, int64_t alignment, uint32_t type, Hint hint) {
  const auto take_from = [&](std::list<Block>::iterator block) {
    const std::optional<int64_t> offset = block->space.take(piece.size, alignment);
    piece.block = block;
    piece.offset = offset.value_or(0);
    return offset.has_value();
  };
  int64_t block_size = piece.size;
  if (piece.size <= kLargestSuballocation) {
    int64_t held = 0;
    for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
      if (block->type != type) continue;
      if (take_from(block)) return VK_SUCCESS;
      held += block->space.size();
    }
    // Small buffers would settle beside a growing one, and keep its block alive after it has gone.
    const int64_t most = hint == Hint::Growing ? kSmallestBlock : kLargestBlock;
    block_size = std::max(piece.size, std::clamp(held, kSmallestBlock, most));
  }
  VkResult result = add_block(block_size, type);
  if (result != VK_SUCCESS && block_size > piece.size) result = add_block(piece.size, type);
  if (result == VK_SUCCESS) take_from(std::prev(blocks_.end()));
  return result;
}

VkResult Allocator::add_block(int64_t size, uint32_t type) {
  const VkMemoryType& kind = properties_.memoryTypes[type];
  const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                  .allocationSize = static_cast<VkDeviceSize>(size),
                                  .memoryTypeIndex = type};
  if (info.allocationSize > properties_.memoryHeaps[kind.heapIndex].size) {
    return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  }
  VkDeviceMemory handle = VK_NULL_HANDLE;
  VkResult result = vk().AllocateMemory(context_.device, &info, nullptr, &handle);
  if (result != VK_SUCCESS) return result;
  MemoryHandle memory(handle, {context_.device});
  void* mapped = nullptr;
  if (has_all(kind.propertyFlags, kMappable)) {
    result = vk().MapMemory(context_.device, handle, 0, VK_WHOLE_SIZE, 0, &mapped);
    if (result != VK_SUCCESS) return result;
  }
  blocks_.push_back({std::move(memory), type, static_cast<std::byte*>(mapped), FreeList(size)});
  return VK_SUCCESS;
}

void Allocator::free(Suballocation& piece) {
  piece.buffer.reset();
  piece.block->space.give_back(piece.offset, piece.size);
  if (piece.block->space.is_unused()) blocks_.erase(piece.block);
}

void Allocator::release(Suballocation piece, Serial last_use) {
  if (last_use <= finished_) return free(piece);
  in_use_.emplace_back(last_use, std::move(piece));
}

void Allocator::note_finished(Serial serial) {
  finished_ = serial;
  for (auto& [last_use, piece] : in_use_) {
    if (last_use <= finished_) free(piece);
  }
  in_use_.remove_if([](const auto& entry) { return !entry.second.buffer; });
}

}  // namespace weft::device::vulkan
