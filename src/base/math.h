// Integer division with floor and ceiling rounding, and portable hashes.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

namespace weft {

/// Rounds towards minus infinity. A zero divisor, as in the shape of an empty tensor, gives zero.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

constexpr int64_t floor_mod(int64_t a, int64_t b) { return a - floor_div(a, b) * b; }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// The largest power of two up to both `value` and `most`, and at least one.
constexpr int power_of_two_within(int64_t value, int64_t most) {
  return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(value, 1, most)));
}

/// Hashes decide the order of generated code, so they must be the same on every platform.
constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  uint64_t mixed = (seed ^ (value + 0x9e3779b97f4a7c15)) * 0xbf58476d1ce4e5b9;
  mixed ^= mixed >> 31;
  return mixed * 0x94d049bb133111eb + seed;
}

constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = text.size();
  for (const char c : text) hash = hash_combine(hash, static_cast<unsigned char>(c));
  return hash;
}

}  // namespace weft
