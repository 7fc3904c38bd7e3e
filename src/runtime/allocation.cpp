#include "runtime/allocation.h"

#include <algorithm>
#include <numeric>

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
  BufferPool& pool = runtime_->pool();
  buffer_ = purpose == Purpose::Weights ? pool.allocate(size, usage) : pool.acquire(size, usage);
  runtime_->memory().allocate(label_of(purpose_), buffer_->size());
}

Allocation::~Allocation() {
  const auto lock = runtime_->lock();
  device::BufferPtr buffer = std::move(buffer_);
  runtime_->memory().release(label_of(purpose_), buffer->size());
  if (purpose_ == Purpose::Tensors || purpose_ == Purpose::Uniforms) {
    runtime_->pool().release(std::move(buffer));
  }
}

std::vector<AllocationPtr> Scratch::lend(std::span<const Request> requests) {
  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  sort_by(order, std::greater{}, [&](size_t i) { return requests[i].bytes; });

  std::vector<AllocationPtr> lent(requests.size());
  std::map<TexelFormat, size_t> taken;
  for (const size_t i : order) {
    const auto [bytes, format] = requests[i];
    std::vector<AllocationPtr>& buffers = buffers_[format];
    const size_t rank = taken[format]++;
    if (rank == buffers.size()) buffers.emplace_back();
    AllocationPtr& buffer = buffers[rank];
    if (!buffer || buffer->buffer()->size() < bytes) {
      buffer.reset();  // First, so that the two never add up.
      buffer = std::make_shared<Allocation>(runtime_, bytes, Purpose::Activations, format);
    }
    lent[i] = buffer;
  }
  return lent;
}

}  // namespace weft::runtime
