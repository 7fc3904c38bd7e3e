// The op suite: lists of cases that run on every GPU configuration, and are compared with `cpu`.
#pragma once

#include <gtest/gtest.h>
#include <weft/ops.h>

#include <array>
#include <functional>
#include <limits>
#include <optional>
#include <source_location>
#include <string>

namespace weft::testing {

inline constexpr std::array kIntegerTypes{DType::I8,  DType::U8,  DType::I16, DType::U16,
                                          DType::I32, DType::U32, DType::I64, DType::U64};
/// Float64 is left out, since its shaders are long. tests/compiler/codegen/float_formats_test.cpp
/// covers it.
inline constexpr std::array kFloatTypes{DType::F16, DType::BF16, DType::F32};

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr std::nullopt_t kOpen = std::nullopt;

constexpr double kExact = 0;
/// For sums of many thousands of terms, whose rounding errors add up.
constexpr double kLongSum = 1e-4;

/// Collects the cases of one list, built on one device.
class Cases {
 public:
  struct Case {
    Tensor result;
    double tolerance;
    std::string note;
    std::source_location where;
  };

  explicit Cases(Device device) : device_(std::move(device)) {}

  const Device& device() const { return device_; }
  const std::vector<Case>& all() const { return cases_; }

  /// As `random_array`, with the same elements on every device.
  Tensor random(const Shape& shape, DType dtype = DType::F32);
  template <typename T>
  Tensor given(const Shape& shape, const std::vector<T>& values, DType dtype = dtype_of<T>()) {
    return Tensor(Array(shape, values).astype(dtype), device_);
  }
  /// A vector of the values where `dtype`'s arithmetic most often goes wrong.
  Tensor special(DType dtype);

  /// Says what the following cases have in common, for failure messages.
  void note(std::string text) { note_ = std::move(text); }
  /// By default, float32 may be off by 1e-5, and a 16-bit float by one unit in its last place.
  void check(const Tensor& result, std::optional<double> tolerance = {},
             std::source_location where = std::source_location::current());

 private:
  Device device_;
  uint64_t seed_ = 0;
  std::string note_;
  std::vector<Case> cases_;
};

enum class Packing {
  Separate,  // Each case is an output of one plan.
  Stacked,   // Cases of one type and shape are stacked, so that they cost one shader between them.
};

void compare_with_cpu(const std::function<void(Cases&)>& list, Packing packing = Packing::Separate);
/// On `device` alone.
void compare_with_cpu(const std::function<void(Cases&)>& list, const Device& device);

using NamedDevices = std::vector<std::pair<std::string, Device>>;

/// What the suite runs on. The browser tests have a definition of their own.
const NamedDevices& gpu_devices();
/// Opened once for all tests.
const Device& cpu_device();

}  // namespace weft::testing
