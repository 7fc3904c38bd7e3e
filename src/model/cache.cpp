#include "model/cache.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "onnx/caches.h"
#include "graph/ops/ops.h"
#include "base/lru_cache.h"

namespace weft::api {
namespace {

constexpr size_t kMostResizers = 32;

/// The start of `buffer`, along `axis`.
struct Prefix final : StoredValue {
  Prefix(Stored whole, int axis, int64_t length)
      : buffer(std::move(whole)), axis(axis), extents(buffer->shape()) {
    extents[axis] = length;
  }

  DType dtype() const override { return buffer->dtype(); }
  const Shape& shape() const override { return extents; }
  bool is_prefix() const override { return true; }

  Stored buffer;
  int axis;
  Shape extents;
};

const Prefix* as_prefix(const Stored& value) {
  return value->is_prefix() ? static_cast<const Prefix*>(value.get()) : nullptr;
}

/// Doubling makes the copying, over a whole sequence, a constant for each token.
int64_t room_for(int64_t length) {
  constexpr uint64_t kLeast = 256;
  return static_cast<int64_t>(std::max(kLeast, std::bit_ceil(static_cast<uint64_t>(length))));
}

class GrowingExecutable final : public Executable {
 public:
  GrowingExecutable(Module& module, std::unique_ptr<Executable> inner,
                    std::vector<ops::Growth> growths)
      : module_(module), inner_(std::move(inner)), growths_(std::move(growths)) {}

  std::vector<Stored> run(std::span<const Stored> inputs, const SymbolValues& sizes) override {
    std::vector<Stored> buffers(inputs.size());
    SymbolValues all_sizes = sizes;
    for (const ops::Growth& growth : growths_) {
      const Stored& input = inputs[growth.carried.input];
      const int64_t length = growth.length.evaluate(sizes);
      if (const Dim::Atom* spare = growth.spare.atom()) {
        all_sizes.try_emplace(spare->name, room_for(length) - length);
      }
      buffers[growth.carried.input] =
          with_extent(input, growth.axis, length + growth.spare.evaluate(all_sizes));
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!buffers[i]) buffers[i] = whole(inputs[i]);
    }
    std::vector<Stored> outputs = inner_->run(buffers, all_sizes);
    for (const ops::Growth& growth : growths_) {
      Stored& output = outputs[growth.carried.output];
      output = std::make_shared<Prefix>(output, growth.axis, growth.length.evaluate(sizes));
    }
    return outputs;
  }

  std::vector<Array> run(std::span<const Array>, const SymbolValues&) override {
    internal_error("what is carried must stay on the device");
  }

  RunStatistics last_run() const override { return inner_->last_run(); }

 private:
  /// In a buffer with no room to spare.
  Stored whole(const Stored& value) {
    const Prefix* prefix = as_prefix(value);
    return prefix ? with_extent(value, prefix->axis, prefix->extents[prefix->axis]) : value;
  }

  /// A buffer that starts with `value`, and has this extent along `axis`.
  Stored with_extent(const Stored& value, int axis, int64_t extent) {
    const Prefix* prefix = as_prefix(value);
    Stored buffer = prefix && prefix->axis == axis ? prefix->buffer : whole(value);
    const int64_t room = buffer->shape()[axis];
    if (room == extent) return buffer;

    constexpr int64_t kLongest = INT32_MAX;
    const Dim kept = Dim::size("kept", {1, kLongest});
    Dims shape = to_dims(buffer->shape());
    shape[axis] = kept + Dim::size("dropped", {0, kLongest});
    const ir::Value start = ops::narrow(ir::input(0, buffer->dtype(), shape), axis, 0, kept);
    const ir::Value resized = ops::pad_to(start, axis, kept + Dim::size("added", {0, kLongest}), 0);
    const Resizer& resizer =
        resizers_.get([&](const Resizer& known) { return known.first == resized; },
                      [&] { return Resizer{resized, module_.prepare({{resized}})}; });
    const int64_t length = value->shape()[axis];
    return resizer.second
        ->run(std::span(&buffer, 1),
              {{"kept", length}, {"dropped", room - length}, {"added", extent - length}})
        .front();
  }

  using Resizer = std::pair<ir::Value, std::unique_ptr<Executable>>;

  Module& module_;
  std::unique_ptr<Executable> inner_;
  std::vector<ops::Growth> growths_;
  LruCache<Resizer> resizers_{kMostResizers};
};

}  // namespace

std::unique_ptr<Executable> prepare_growing(Module& module, const Target& target, ir::Graph graph,
                                            std::span<const ir::Donation> carried,
                                            std::span<const Array> weights,
                                            const PrepareOptions& options) {
  std::vector<ops::Growth> growths;
  if (target.has_compute) growths = ops::grow_in_place(graph, carried);
  return std::make_unique<GrowingExecutable>(module, module.prepare(graph, weights, options),
                                             std::move(growths));
}

const Stored& buffer_of(const Stored& carried) {
  const Prefix* prefix = as_prefix(carried);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): callers pass values that they hold.
  return prefix ? prefix->buffer : carried;
}

Array part_of(const Array& buffer, const Stored& carried) {
  const Prefix* prefix = as_prefix(carried);
  if (!prefix) return buffer;
  size_t row = size_of(buffer.dtype());
  for (const int64_t extent : std::span(buffer.shape()).subspan(prefix->axis + 1)) row *= extent;
  std::vector<std::byte> bytes;
  for (size_t at = 0; at < buffer.bytes().size(); at += row * buffer.shape()[prefix->axis]) {
    const auto used = buffer.bytes().subspan(at, row * prefix->extents[prefix->axis]);
    bytes.insert(bytes.end(), used.begin(), used.end());
  }
  return {buffer.dtype(), prefix->extents, std::move(bytes)};
}

}  // namespace weft::api
