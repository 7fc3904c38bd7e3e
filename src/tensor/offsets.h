// Offsets of slices and pads as uniforms, so that a loop over `x[i:i + 32]` needs no plan for each
// `i`. An offset is a constant until the same graph comes again with another one in its place.
#pragma once

#include "base/lru_cache.h"
#include "tensor/graph_key.h"

namespace weft::detail {

class OffsetHistory {
 public:
  /// `key` with a symbol for each offset that has varied. Adds the symbols' values to `values`.
  GraphKey generalise(const GraphKey& key, SymbolValues& values);

 private:
  static constexpr size_t kMaxPatterns = 256;

  struct Pattern {
    ir::Values outputs;                           // With a symbol for every offset.
    std::vector<std::optional<int64_t>> offsets;  // Absent once one has varied.
  };

  LruCache<Pattern> patterns_{kMaxPatterns};
};

}  // namespace weft::detail
