#include "runtime/allocation.h"

#include <algorithm>

#include "base/math.h"
#include "base/sort.h"

namespace weft::runtime {
namespace {

std::string_view label_of(Purpose purpose) {
  constexpr std::string_view kLabels[] = {"weights", "activations", "tensors", "uniforms"};
  return kLabels[static_cast<int>(purpose)];
}

}  // namespace

Allocation::Allocation(RuntimePtr runtime, int64_t bytes, Purpose purpose, TexelFormat format)
    : runtime_(std::move(runtime)), purpose_(purpose) {
  // A binding cannot be empty, even for an empty tensor.
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), plan::kBufferGranule);
  const device::Usage usage{purpose == Purpose::Uniforms, format};
  buffer_ = runtime_->retry_on_oom([&] {
    return purpose == Purpose::Weights ? runtime_->device().allocate(size, usage)
                                       : runtime_->pool().acquire(size, usage);
  });
  runtime_->memory().allocate(label_of(purpose_), buffer_->size());
}

Allocation::~Allocation() {
  runtime_->clean_up(
      [&runtime = *runtime_, purpose = purpose_, held = std::move(buffer_)]() mutable {
        device::BufferPtr buffer = std::move(held);
        runtime.memory().release(label_of(purpose), buffer->size());
        if (purpose == Purpose::Tensors || purpose == Purpose::Uniforms) {
          runtime.pool().release(std::move(buffer));
        }
      });
}

void Allocation::write(int64_t offset, std::span<const std::byte> bytes) {
  runtime_->retry_on_oom([&] { runtime_->device().write(buffer_, offset, bytes); });
}

std::vector<AllocationPtr> Scratch::lend(std::span<const Request> requests) {
  const auto is_larger = [&](size_t a, size_t b) { return requests[a].bytes > requests[b].bytes; };
  std::vector<AllocationPtr> lent(requests.size());
  std::map<TexelFormat, size_t> taken;
  for (const size_t i : sorted_positions(requests.size(), is_larger)) {
    const auto [bytes, format] = requests[i];
    std::vector<AllocationPtr>& buffers = buffers_[format];
    const size_t rank = taken[format]++;
    if (rank == buffers.size()) buffers.emplace_back();
    AllocationPtr& buffer = buffers[rank];
    if (!buffer || buffer->buffer()->size() < bytes) {
      buffer.reset();  // Freed first, to lower peak memory.
      buffer = std::make_shared<Allocation>(runtime_, bytes, Purpose::Activations, format);
    }
    lent[i] = buffer;
  }
  return lent;
}

void Scratch::trim() {
  for (auto& [format, buffers] : buffers_) {
    for (AllocationPtr& buffer : buffers) {
      if (buffer.use_count() == 1) buffer.reset();
    }
  }
}

}  // namespace weft::runtime
