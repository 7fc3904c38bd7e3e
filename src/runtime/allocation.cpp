#include "runtime/allocation.h"

#include <algorithm>

#include "base/deferred_bytes.h"
#include "base/error.h"
#include "base/math.h"
#include "base/os/platform.h"
#include "base/sort.h"

namespace weft::runtime {
namespace {

constexpr int64_t kLargeScratch = 16 << 20;

std::string_view label_of(Purpose purpose) {
  constexpr std::string_view kLabels[] = {"weights",  "activations", "tensors",
                                          "uniforms", "tensors",     "weights"};
  return kLabels[static_cast<int>(purpose)];
}

device::Hint hint_for(Purpose purpose) {
  if (kIsBrowser) return device::Hint::None;
  if (purpose == Purpose::Activations) return device::Hint::Growing;
  return purpose == Purpose::LookupTable ? device::Hint::RarelyRead : device::Hint::None;
}

bool is_pooled(Purpose purpose) {
  return purpose == Purpose::Tensors || purpose == Purpose::Uniforms;
}

}  // namespace

Allocation::Allocation(RuntimePtr runtime, int64_t bytes, Purpose purpose, TexelFormat format)
    : runtime_(std::move(runtime)), purpose_(purpose) {
  // A binding cannot be empty, even for an empty tensor.
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), plan::kBufferGranule);
  const device::Usage usage{purpose == Purpose::Uniforms, format};
  const device::Hint hint = hint_for(purpose);
  const Target& target = runtime_->target();
  const bool is_split = size > target.max_buffer_bytes;
  const bool is_exact = is_split || !(is_pooled(purpose) || purpose == Purpose::Activations);
  const int64_t step =
      is_split ? target.max_buffer_bytes / target.max_binding_bytes * target.max_binding_bytes
               : size;
  try {
    for (int64_t done = 0; done < size; done += step) {
      const int64_t own = std::min(step, size - done);
      buffers_.push_back(runtime_->retry_on_oom([&] {
        return is_exact ? runtime_->device().allocate(own, usage, hint)
                        : runtime_->pool().acquire(own, usage, hint);
      }));
      runtime_->memory().allocate(label_of(purpose_), buffers_.back()->size());
    }
  } catch (...) {
    release();
    throw;
  }
}

Allocation::~Allocation() { release(); }

void Allocation::release() {
  runtime_->clean_up(
      [&runtime = *runtime_, purpose = purpose_, held = std::move(buffers_)]() mutable {
        std::vector<device::BufferPtr> buffers = std::move(held);
        for (const auto& buffer : buffers)
          runtime.memory().release(label_of(purpose), buffer->size());
        // A recorded batch knows an allocation by its first buffer, so that must keep its
        // companions.
        if (buffers.size() == 1 && is_pooled(purpose)) {
          runtime.pool().release(std::move(buffers.front()));
        }
      });
}

int64_t Allocation::size() const {
  return buffer()->size() * (std::ssize(buffers_) - 1) + buffers_.back()->size();
}

device::Range Allocation::range_from(int64_t offset) const {
  const int64_t index = std::min(offset / buffer()->size(), int64_t{std::ssize(buffers_)} - 1);
  const int64_t within = offset - index * buffer()->size();
  return {buffers_[index].get(), within, buffers_[index]->size() - within};
}

device::Range Allocation::range(int64_t offset, int64_t size) const {
  device::Range range = range_from(offset);
  range.size = size;
  return range;
}

std::vector<Allocation::Piece> Allocation::pieces(int64_t offset, int64_t size) const {
  std::vector<Piece> pieces;
  for (int64_t done = 0; pieces.empty() || done < size; done += pieces.back().size) {
    const device::Range rest = range_from(offset + done);
    ensure(rest.size > 0 || size == 0, "bytes lie beyond their allocation");
    const auto owner =
        std::ranges::find_if(buffers_, [&](const auto& each) { return each.get() == rest.buffer; });
    pieces.push_back({*owner, rest.offset, std::min(rest.size, size - done), done});
  }
  return pieces;
}

void Allocation::write(int64_t offset, std::span<const std::byte> bytes) {
  for (const Piece& piece : pieces(offset, std::ssize(bytes))) {
    runtime_->retry_on_oom([&] {
      runtime_->device().write(piece.buffer, piece.offset, bytes.subspan(piece.done, piece.size));
    });
  }
}

void Allocation::write(const Array& array, int64_t offset, int64_t size,
                       std::vector<std::byte>& scratch) {
  const std::optional<RemoteBytes> remote = DeferredBytes::remote(array);
  if (!remote) return write(offset, DeferredBytes::peek(array, offset, size, scratch));
  for (const Piece& piece : pieces(offset, size)) {
    runtime_->device().write_remote(piece.buffer, piece.offset,
                                    {remote->file, remote->offset + offset + piece.done},
                                    piece.size);
  }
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
    if (!buffer || buffer->size() < bytes) {
      // The old buffer is freed first, to lower peak memory, but not before its work has finished.
      const bool is_worth_a_wait = !kIsBrowser && buffer && buffer->size() >= kLargeScratch;
      buffer.reset();
      if (is_worth_a_wait) runtime_->wait_if_allowed();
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
