/// DType: the element types of arrays and tensors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements. Devices compute every float type as F32.
enum class DType : uint8_t { Bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, BF16, F32, F64 };

/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);

/// Bytes per element on the host.
size_t size_of(DType dtype);

bool is_float(DType dtype);

/// The DType of a C++ arithmetic type.
template <typename T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::F32 : DType::F64;
  if (sizeof(T) == 1) return kSigned ? DType::I8 : DType::U8;
  if (sizeof(T) == 2) return kSigned ? DType::I16 : DType::U16;
  if (sizeof(T) == 4) return kSigned ? DType::I32 : DType::U32;
  return kSigned ? DType::I64 : DType::U64;
}

}  // namespace weft
