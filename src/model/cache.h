// KV caches that grow in place. A source declares a cache while it builds a stage. At run time the
// cache lives in a buffer with spare capacity, and a step writes only its new tokens.
#pragma once

#include "base/lru_cache.h"
#include "model/source.h"
#include "model/value.h"

namespace weft::model {

/// Concatenates `past`, an Input, and `tokens` along `axis`, and makes the result output number
/// `output` of the stage. If a stream carries that output to `past`, the stage also gets a Cache.
ir::Value append_to_cache(const Request& request, Stage& stage, size_t output,
                          const ir::Value& past, const ir::Value& tokens, int axis);

/// The two steps of `append_to_cache`, for a source that finds its caches in a finished graph.
/// `present` has the cache's shape after the run. `write_to_cache` writes `tokens` from the int32
/// position `start` on, and returns the whole buffer.
Cache declare_cache(Stage& stage, ir::Donation carried, int axis, const ir::Node& past,
                    const ir::Node& present);
ir::Value write_to_cache(const Cache& cache, const ir::Value& tokens, const ir::Value& start);

/// Adds the spare capacity of each cache to `sizes`.
void choose_capacities(std::span<const Cache> caches, SymbolValues& sizes);

/// The elements of `value`, given a host copy of its device array.
Array used_part(const RunValue& value, const Array& buffer);

/// Moves caches into buffers of another capacity, on the device.
class CacheResizer {
 public:
  /// `value` in an array of exactly its shape.
  engine::DeviceArrayPtr trimmed(engine::Module& module, const RunValue& value);
  /// An array that starts with `value`, and has `capacity` elements along `axis`.
  engine::DeviceArrayPtr with_capacity(engine::Module& module, const RunValue& value, int axis,
                                       int64_t capacity);
  /// The plan that changes the capacity of caches shaped `like` this from `axis` on.
  engine::Executable& copier(engine::Module& module, DType dtype, const Shape& like, int axis);

 private:
  static constexpr size_t kMaxCopies = 32;

  LruCache<std::pair<ir::Value, std::unique_ptr<engine::Executable>>> copies_{kMaxCopies};
};

}  // namespace weft::model
