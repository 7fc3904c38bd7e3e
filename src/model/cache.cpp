#include "model/cache.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "graph/ops/update.h"

namespace weft::model {
namespace {

std::string outer_name(int axis) { return fmt::format("outer{}", axis); }

}  // namespace

ir::Value append_to_cache(const Request& request, Stage& stage, size_t output,
                          const ir::Value& past, const ir::Value& tokens, int axis) {
  ir::Values& outputs = stage.graph.outputs;
  outputs.resize(std::max(outputs.size(), output + 1));
  const ir::Value present = ir::concat({past, tokens}, axis);
  const ir::Donation pair{past->attributes().index, output};
  if (!request.has_compute || past->dim(axis) == 0 ||
      std::ranges::count(request.arguments.carried, pair) == 0) {
    return outputs[output] = present;
  }
  const Cache cache = declare_cache(stage, pair, axis, *past, *present);
  outputs[output] = write_to_cache(cache, tokens, ir::full({}, past->dim(axis), DType::I32));
  return ops::narrow(outputs[output], axis, 0, cache.length);
}

Cache declare_cache(Stage& stage, ir::Donation carried, int axis, const ir::Node& past,
                    const ir::Node& present) {
  constexpr int64_t kMaxSpare = int64_t{1} << 24;
  Cache cache{carried, axis, present.dim(axis)};
  if (past.shape() != present.shape()) {
    const auto alike = std::ranges::find_if(stage.caches, [&](const Cache& other) {
      return other.length == cache.length && other.spare != 0;
    });
    cache.spare = Dim::size(fmt::format("_spare{}", alike - stage.caches.begin()), {0, kMaxSpare});
  }
  return stage.caches.emplace_back(std::move(cache));
}

ir::Value write_to_cache(const Cache& cache, const ir::Value& tokens, const ir::Value& start) {
  Dims shape = tokens->shape();
  shape[cache.axis] = cache.length + cache.spare;
  return ops::update(ir::input(cache.carried.input, tokens->dtype(), shape), tokens, start,
                     cache.axis, ops::UpdateMode::InPlace);
}

void choose_capacities(std::span<const Cache> caches, SymbolValues& sizes) {
  // Doubling keeps the cost of copying constant for each token.
  constexpr uint64_t kLeast = 256;
  for (const Cache& cache : caches) {
    const Dim::Atom* spare = cache.spare.atom();
    if (spare == nullptr || sizes.contains(spare->name)) continue;
    const auto length = static_cast<uint64_t>(cache.length.evaluate(sizes));
    sizes[spare->name] = static_cast<int64_t>(std::max(kLeast, std::bit_ceil(length)) - length);
  }
}

Array used_part(const RunValue& value, const Array& buffer) {
  if (!value.cache_axis) return buffer;
  const int axis = *value.cache_axis;
  size_t row = size_of(buffer.dtype());
  for (const int64_t extent : std::span(buffer.shape()).subspan(axis + 1)) row *= extent;
  std::vector<std::byte> bytes;
  for (size_t at = 0; at < buffer.bytes().size(); at += row * buffer.shape()[axis]) {
    const auto used = buffer.bytes().subspan(at, row * value.shape[axis]);
    bytes.insert(bytes.end(), used.begin(), used.end());
  }
  return {buffer.dtype(), value.shape, std::move(bytes)};
}

engine::DeviceArrayPtr CacheResizer::trimmed(engine::Module& module, const RunValue& value) {
  if (!value.cache_axis) return value.device;
  return with_capacity(module, value, *value.cache_axis, value.shape[*value.cache_axis]);
}

engine::DeviceArrayPtr CacheResizer::with_capacity(engine::Module& module, const RunValue& value,
                                                   int axis, int64_t capacity) {
  engine::DeviceArrayPtr buffer = value.cache_axis == axis ? value.device : trimmed(module, value);
  const int64_t old_capacity = buffer->shape()[axis];
  if (old_capacity == capacity) return buffer;

  const int64_t length = value.shape[axis];
  SymbolValues sizes{
      {"kept", length}, {"dropped", old_capacity - length}, {"added", capacity - length}};
  for (int i = 0; i < axis; ++i) sizes[outer_name(i)] = value.shape[i];
  return copier(module, value.dtype, value.shape, axis).run(std::span(&buffer, 1), sizes).front();
}

engine::Executable& CacheResizer::copier(engine::Module& module, DType dtype, const Shape& like,
                                         int axis) {
  constexpr int64_t kLongest = INT32_MAX;
  constexpr int64_t kTypicalOuter = 4;
  const Dim kept = Dim::size("kept", {1, kLongest});
  Dims shape = to_dims(like);
  for (int i = 0; i < axis; ++i) shape[i] = Dim::size(outer_name(i), {0, kLongest}, kTypicalOuter);
  shape[axis] = kept + Dim::size("dropped", {0, kLongest});
  const ir::Value start = ops::narrow(ir::input(0, dtype, shape), axis, 0, kept);
  const ir::Value resized = ops::pad_to(start, axis, kept + Dim::size("added", {0, kLongest}), 0);
  return *copies_
              .get([&](const auto& known) { return known.first == resized; },
                   [&] { return std::pair(resized, module.prepare({{resized}})); })
              .second;
}

}  // namespace weft::model
