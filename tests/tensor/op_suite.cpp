#include "tensor/op_suite.h"

#include <limits>
#include <map>

#include "base/scalar.h"
#include "support/arrays.h"

namespace weft::testing {
namespace {

double usual_tolerance(DType dtype) {
  if (dtype == DType::F16) return 1.0 / 1024;
  return dtype == DType::BF16 ? 1.0 / 128 : 1e-5;
}

Array layer_of(const Array& stacked, size_t index) {
  const size_t length = stacked.bytes().size() / stacked.shape().front();
  const auto bytes = stacked.bytes().subspan(index * length, length);
  return {stacked.dtype(),
          Shape(stacked.shape().begin() + 1, stacked.shape().end()),
          {bytes.begin(), bytes.end()}};
}

std::vector<Array> read_all(const std::vector<Tensor>& tensors) {
  realize(tensors);
  std::vector<Array> arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) arrays.push_back(tensor.to_array());
  return arrays;
}

std::vector<Array> read_stacked(const std::vector<Tensor>& tensors) {
  std::map<std::pair<DType, Shape>, std::vector<size_t>> groups;
  for (size_t i = 0; i < tensors.size(); ++i) {
    groups[{tensors[i].dtype(), tensors[i].shape()}].push_back(i);
  }
  std::vector<Array> arrays(tensors.size());
  for (const auto& [type, members] : groups) {
    std::vector<Tensor> layers;
    for (const size_t member : members) layers.push_back(tensors[member]);
    const Array stacked = stack(layers).to_array();
    for (size_t i = 0; i < members.size(); ++i) arrays[members[i]] = layer_of(stacked, i);
  }
  return arrays;
}

std::vector<Array> results_of(const Cases& cases, Packing packing) {
  std::vector<Tensor> tensors;
  for (const Cases::Case& each : cases.all()) tensors.push_back(each.result);
  return packing == Packing::Stacked ? read_stacked(tensors) : read_all(tensors);
}

void compare(const std::function<void(Cases&)>& list, const NamedDevices& devices,
             Packing packing) {
  Cases reference(cpu_device());
  list(reference);
  ASSERT_FALSE(reference.all().empty());
  const std::vector<Array> expected = results_of(reference, Packing::Separate);

  for (const auto& [name, device] : devices) {
    Cases cases(device);
    list(cases);
    const std::vector<Array> actual = results_of(cases, packing);
    for (size_t i = 0; i < expected.size(); ++i) {
      const Cases::Case& each = cases.all()[i];
      const auto verdict = arrays_close(actual[i], expected[i], each.tolerance);
      if (verdict) continue;
      ADD_FAILURE_AT(each.where.file_name(), static_cast<int>(each.where.line()))
          << each.note << " (" << name << "): " << verdict.message();
    }
  }
}

}  // namespace

const Device& cpu_device() {
  static const Device device = Device::open("cpu");
  return device;
}

Tensor Cases::random(const Shape& shape, DType dtype) {
  return Tensor(random_array(dtype, shape, ++seed_), device_);
}

Tensor Cases::special(DType dtype) {
  if (is_float(dtype)) {
    // No float32 subnormals, which a sum or product may flush; see float_formats_test.cpp.
    const std::vector<float> values{0,    -0.0F, 1,     -1,    0.5,    -0.5,   1.5,  2.5,   -2.5,
                                    2,    -3,    0.1F,  1e-5F, 1e-20F, 7,      20,   -20,   88,
                                    -104, 1001,  70000, 3e9F,  -1e10F, -1e30F, kInf, -kInf, kNan};
    return given({std::ssize(values)}, values, dtype);
  }
  // Narrower types wrap these.
  const int64_t lowest = Scalar::lowest(dtype).as_int();
  const int64_t highest = Scalar::highest(dtype).as_int();
  const std::vector<int64_t> values{0,
                                    1,
                                    -1,
                                    2,
                                    -2,
                                    3,
                                    7,
                                    -7,
                                    8,
                                    31,
                                    32,
                                    63,
                                    64,
                                    100,
                                    -30001,
                                    65537,
                                    0x80000000,
                                    0xffffffff,
                                    0x100000000,
                                    -0x123456789ab,
                                    0x7654321fedcba987,
                                    lowest,
                                    highest};
  return given({std::ssize(values)}, values, dtype);
}

void Cases::check(const Tensor& result, std::optional<double> tolerance,
                  std::source_location where) {
  cases_.push_back({result, tolerance.value_or(usual_tolerance(result.dtype())), note_, where});
}

void compare_with_cpu(const std::function<void(Cases&)>& list, Packing packing) {
  compare(list, gpu_devices(), packing);
}

void compare_with_cpu(const std::function<void(Cases&)>& list, const Device& device) {
  compare(list, {{"the test's own limits", device}}, Packing::Separate);
}

}  // namespace weft::testing
