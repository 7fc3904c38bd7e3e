#include "base/dtype.h"

#include <array>

namespace weft {
namespace {

enum class Category { Bool, Signed, Unsigned, Float };

struct Traits {
  std::string_view name;
  size_t size;
  Category category;
};

const Traits& traits(DType dtype) {
  using enum Category;
  static constexpr auto kTable = std::to_array<Traits>({
      {"bool", 1, Bool},
      {"int8", 1, Signed},
      {"uint8", 1, Unsigned},
      {"int16", 2, Signed},
      {"uint16", 2, Unsigned},
      {"int32", 4, Signed},
      {"uint32", 4, Unsigned},
      {"int64", 8, Signed},
      {"uint64", 8, Unsigned},
      {"float16", 2, Float},
      {"bfloat16", 2, Float},
      {"float32", 4, Float},
      {"float64", 8, Float},
  });
  return kTable.at(static_cast<size_t>(dtype));
}

}  // namespace

std::string_view name_of(DType dtype) { return traits(dtype).name; }
size_t size_of(DType dtype) { return traits(dtype).size; }
bool is_float(DType dtype) { return traits(dtype).category == Category::Float; }
bool is_unsigned(DType dtype) { return traits(dtype).category == Category::Unsigned; }
bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::Bool; }

Interval range_of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (is_float(dtype) || size_of(dtype) == 8) return {};
  const int64_t count = int64_t{1} << (8 * size_of(dtype));
  return is_unsigned(dtype) ? Interval{0, count - 1} : Interval{-count / 2, count / 2 - 1};
}

}  // namespace weft
