// Counter-based random numbers: pure functions of a key and an element's position. They are made of
// integer primitives, so every device gives the same bits, and they fuse into their users' kernels.
#pragma once

#include <array>

#include "graph/ops/ops.h"

namespace weft::ops {

using WordPair = std::array<Value, 2>;

/// Threefry-2x32 of 20 rounds (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3"), on
/// uint32 words that broadcast.
WordPair threefry(const WordPair& key, const WordPair& counter);

// `key` is uint32[2]. If it is a graph input, a new key needs no recompilation. The same key and
// stream give the same numbers, and any other key or stream gives independent ones.

/// Of type uint32.
Value random_bits(const Value& key, const Dims& shape, uint32_t stream = 0);
/// From zero up to but excluding one, in a float type.
Value random_uniform(const Value& key, const Dims& shape, DType dtype = DType::F32,
                     uint32_t stream = 0);
/// Standard normal, and always finite. Devices agree up to rounding.
Value random_normal(const Value& key, const Dims& shape, DType dtype = DType::F32,
                    uint32_t stream = 0);

}  // namespace weft::ops
