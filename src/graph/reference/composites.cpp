#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/reference/ops.h"

namespace weft::reference {
namespace {

using ir::Op;

struct ProductSize {
  int64_t rows;
  int64_t inner;
  int64_t columns;
};

/// Adds the product of two row-major matrices to `sum`.
template <typename T>
void add_product(const T* left, const T* right, T* sum, const ProductSize& size) {
  // A band of rows shares each row of `right` while it is in the cache.
  constexpr int64_t kBand = 16;
  const auto [rows, inner, columns] = size;
  for (int64_t band = 0; band < rows; band += kBand) {
    for (int64_t k = 0; k < inner; ++k) {
      for (int64_t i = band; i < std::min(band + kBand, rows); ++i) {
        const T factor = left[i * inner + k];
        const T* const from = right + k * columns;
        T* const to = sum + i * columns;
        for (int64_t j = 0; j < columns; ++j) to[j] += factor * from[j];
      }
    }
  }
}

int64_t extent_from_end(const Array& array, int back) { return *(array.shape().end() - back); }

int64_t matrix_count(const Shape& shape) { return element_count({shape.begin(), shape.end() - 2}); }

template <typename T>
void matmul(const Call& call, ArrayBuilder& result) {
  const auto left = call.operands[0].to_vector<T>();
  const auto right = call.operands[1].to_vector<T>();
  const int64_t rows = extent_from_end(call.operands[0], 2);
  const int64_t inner = extent_from_end(call.operands[0], 1);
  const int64_t columns = extent_from_end(call.operands[1], 1);
  std::vector<T> sums(element_count(call.shape));
  for (int64_t batch = 0; batch < matrix_count(call.shape); ++batch) {
    add_product(left.data() + batch * rows * inner, right.data() + batch * inner * columns,
                sums.data() + batch * rows * columns, {rows, inner, columns});
  }
  result.assign(sums);
}

template <typename T>
void conv(const Call& call, ArrayBuilder& result) {
  const ir::Attributes& attributes = call.node.attributes();
  const Shape& image_shape = call.operands[0].shape();
  const Shape& filter_shape = call.operands[1].shape();
  const Strides strides = row_major_strides(image_shape);
  Strides window_strides;
  Strides tap_strides{strides[1]};
  for (size_t i = 0; i < attributes.steps.size(); ++i) {
    window_strides.push_back(strides[i + 2] * attributes.steps[i]);
    tap_strides.push_back(strides[i + 2] * attributes.dilations[i]);
  }
  const Positions windows = positions({call.shape.begin() + 2, call.shape.end()}, window_strides);
  // im2col: one filter reads, from one window, the taps of all of its group's channels.
  const Positions taps = positions({filter_shape.begin() + 1, filter_shape.end()}, tap_strides);

  const auto images = call.operands[0].to_vector<T>();
  const auto filters = call.operands[1].to_vector<T>();
  const int64_t groups = attributes.property.as<ops::ConvGroups>().count;
  const ProductSize size{filter_shape[0] / groups, std::ssize(taps), std::ssize(windows)};
  std::vector<T> sums(element_count(call.shape));
  std::vector<T> patches;
  for (int64_t part = 0; part < image_shape[0] * groups; ++part) {
    const int64_t first = part * filter_shape[1] * strides[1];
    patches.clear();
    for (const int64_t tap : taps) {
      for (const int64_t window : windows) patches.push_back(images[first + tap + window]);
    }
    add_product(filters.data() + part % groups * size.rows * size.inner, patches.data(),
                sums.data() + part * size.rows * size.columns, size);
  }
  result.assign(sums);
}

double sum_of(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void softmax(std::vector<double>& lane) {
  double largest = -std::numeric_limits<double>::infinity();
  for (const double x : lane) largest = std::max(largest, x);
  for (double& x : lane) x = std::exp(x - largest);
  const double total = sum_of(lane);
  for (double& x : lane) x /= total;
}

void normalise(std::vector<double>& lane, double epsilon) {
  const auto count = static_cast<double>(lane.size());
  const double mean = sum_of(lane) / count;
  for (double& x : lane) x -= mean;
  const double variance = std::inner_product(lane.begin(), lane.end(), lane.begin(), 0.0) / count;
  for (double& x : lane) x /= std::sqrt(variance + epsilon);
}

template <typename Transform>
void transform_lanes(const Call& call, ArrayBuilder& result, Transform transform) {
  auto values = call.operands[0].to_vector<double>();
  const Lanes lanes(call.shape, call.node.attributes().axes);
  std::vector<double> lane(lanes.offsets.size());
  for (const int64_t start : lanes.starts) {
    for (size_t i = 0; i < lane.size(); ++i) lane[i] = values[start + lanes.offsets[i]];
    transform(lane);
    for (size_t i = 0; i < lane.size(); ++i) values[start + lanes.offsets[i]] = lane[i];
  }
  result.assign(values);
}

void attention(const Call& call, ArrayBuilder& result) {
  const auto queries = call.operands[0].to_vector<double>();
  const auto keys = call.operands[1].to_vector<double>();
  const auto values = call.operands[2].to_vector<double>();
  const Array& bias = call.operands[3];
  const Array& keep = call.operands[4];
  const Array& fill = call.operands[5];
  const auto& [scale, softcap, zero_undefined_rows, kind, has_key_blocks, dealt_keys] =
      call.node.property<ops::AttentionParameters>();
  const int64_t query_count = extent_from_end(call.operands[0], 2);
  const int64_t key_count = extent_from_end(call.operands[1], 2);
  const int64_t depth = extent_from_end(call.operands[1], 1);
  const int64_t width = extent_from_end(call.operands[2], 1);

  std::vector<double> sums(element_count(call.shape));
  std::vector<double> scores(key_count);
  for (int64_t row = 0; row < matrix_count(call.shape) * query_count; ++row) {
    // With grouped heads, a matrix of keys or values serves several matrices of queries in a row.
    const auto first_row_of = [&](const Array& operand) {
      return row / query_count / (matrix_count(call.shape) / matrix_count(operand.shape())) *
             key_count;
    };
    const int64_t first_key = first_row_of(call.operands[1]);
    const double* const query = queries.data() + row * depth;
    for (int64_t k = 0; k < key_count; ++k) {
      const int64_t cell = row * key_count + k;
      const double* const key = keys.data() + (first_key + k) * depth;
      double product = std::inner_product(query, query + depth, key, 0.0) * scale;
      if (softcap > 0) product = softcap * std::tanh(product / softcap);
      // Rounded, because models rely on a bias of -1e9 swallowing the product.
      const Scalar score = Scalar(product + element(bias, cell).as_double()).to(call.dtype);
      scores[k] = (element(keep, cell).as_bool() ? score : element(fill, cell)).as_double();
    }
    softmax(scores);
    if (zero_undefined_rows) {
      std::ranges::replace_if(scores, [](double weight) { return std::isnan(weight); }, 0.0);
    }
    add_product(scores.data(), values.data() + first_row_of(call.operands[2]) * width,
                sums.data() + row * width, {1, key_count, width});
  }
  result.assign(sums);
}

}  // namespace

void evaluate_composite(const Call& call, ArrayBuilder& result) {
  // Unsigned sums wrap, and their low bits are right for every integer type.
  const bool floats = is_float(call.dtype);
  switch (call.node.op()) {
    case Op::MatMul: return floats ? matmul<double>(call, result) : matmul<uint64_t>(call, result);
    case Op::Conv: return floats ? conv<double>(call, result) : conv<uint64_t>(call, result);
    case Op::Softmax: return transform_lanes(call, result, softmax);
    case Op::Normalise:
      return transform_lanes(call, result, [&](std::vector<double>& lane) {
        normalise(lane, call.node.attributes().scalar.as_double());
      });
    case Op::Attention: return attention(call, result);
    default: internal_error("not a composite");
  }
}

}  // namespace weft::reference
