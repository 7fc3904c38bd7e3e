#include "runtime/allocation.h"

#include <algorithm>
#include <numeric>

#include "base/math.h"

namespace weft::runtime {
namespace {

std::string_view label_of(Purpose purpose) {
  constexpr std::string_view kLabels[] = {"weights", "activations", "tensors", "uniforms"};
  return kLabels[static_cast<int>(purpose)];
}

}  // namespace

Allocation::Allocation(RuntimePtr runtime, int64_t bytes, Purpose purpose)
    : runtime_(std::move(runtime)), purpose_(purpose) {
  // A binding cannot be empty, even for an empty tensor.
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), plan::kBufferGranule);
  const auto usage = purpose == Purpose::Uniforms ? device::Usage::Uniform : device::Usage::Storage;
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

std::vector<AllocationPtr> Scratch::lend(std::span<const int64_t> sizes) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](size_t i) { return sizes[i]; });
  if (buffers_.size() < sizes.size()) buffers_.resize(sizes.size());

  std::vector<AllocationPtr> lent(sizes.size());
  for (size_t rank = 0; rank < order.size(); ++rank) {
    const int64_t size = sizes[order[rank]];
    AllocationPtr& buffer = buffers_[rank];
    if (!buffer || buffer->buffer()->size() < size) {
      buffer.reset();  // First, so that the two never add up.
      buffer = std::make_shared<Allocation>(runtime_, size, Purpose::Activations);
    }
    lent[order[rank]] = buffer;
  }
  return lent;
}

}  // namespace weft::runtime
