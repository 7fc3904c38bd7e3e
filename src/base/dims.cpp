#include "base/dims.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"

namespace weft {

Dims to_dims(const Shape& shape) { return {shape.begin(), shape.end()}; }

Shape evaluate(const Dims& dims, const SymbolValues& sizes) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.evaluate(sizes));
  return shape;
}

Dim product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

bool is_static(const Dims& dims) {
  return std::ranges::all_of(dims, [](const Dim& dim) { return dim.constant().has_value(); });
}

uint64_t hash_of(const Dims& dims) {
  uint64_t hash = dims.size();
  for (const Dim& dim : dims) hash = hash_combine(hash, dim.hash());
  return hash;
}

std::string to_string(const Dims& dims) {
  return "[" + join(dims, ", ", [](const Dim& dim) { return dim.to_string(); }) + "]";
}

Dims with_matrix(Dims batch, const Dim& row, const Dim& column) {
  batch.insert(batch.end(), {row, column});
  return batch;
}

Dim flatten(std::span<const Dim> coordinates, std::span<const Dim> shape) {
  ensure(coordinates.size() == shape.size(), "coordinates and shape differ in rank");
  Dim position;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position = recombine(position * shape[axis] + coordinates[axis]);
  }
  return position;
}

Dims unflatten(const Dim& position, std::span<const Dim> shape) {
  Dims coordinates(shape.size());
  const auto outermost = static_cast<size_t>(
      std::ranges::find_if(shape, [](const Dim& extent) { return extent != 1; }) - shape.begin());
  Dim rest = position;
  for (size_t axis = shape.size(); axis-- > outermost;) {
    coordinates[axis] = axis == outermost ? rest : rest % shape[axis];
    if (axis != outermost) rest = rest / shape[axis];
  }
  return coordinates;
}

Dims reshape_coordinates(const Dims& coordinates, const Dims& from, const Dims& to) {
  // Runs of axes with equal products map to each other, which keeps the arithmetic small.
  Dims result;
  size_t begin = 0;
  const auto map_run = [&](size_t from_end, size_t to_end) {
    const Dim position = flatten(std::span(coordinates).subspan(begin, from_end - begin),
                                 std::span(from).subspan(begin, from_end - begin));
    const Dims run =
        unflatten(position, std::span(to).subspan(result.size(), to_end - result.size()));
    result.insert(result.end(), run.begin(), run.end());
    begin = from_end;
  };
  Dim from_product = 1;
  for (size_t i = 0; i + 1 < from.size(); ++i) {
    from_product = from_product * from[i];
    Dim to_product = 1;
    for (size_t j = result.size(); j < to.size(); ++j) {
      to_product = to_product * to[j];
      if (to_product != from_product) continue;
      map_run(i + 1, j + 1);
      from_product = 1;
      break;
    }
  }
  map_run(from.size(), to.size());
  return result;
}

std::vector<int> axis_range(int begin, int end) {
  std::vector<int> axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

std::vector<int> inverse_permutation(const std::vector<int>& axes) {
  std::vector<int> inverse(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) inverse.at(axes[i]) = static_cast<int>(i);
  return inverse;
}

UndecidedSize::UndecidedSize(Question question, Dim subject)
    : Error(ErrorKind::Unsupported,
            fmt::format("the graph depends on the run-time value of {}", subject.to_string())),
      question_(question),
      subject_(std::move(subject)) {}

bool decide_equal(const Dim& a, const Dim& b) {
  if (a == b) return true;
  if (proves_at_most(a + 1, b) || proves_at_most(b + 1, a)) return false;
  throw UndecidedSize(UndecidedSize::Question::IsZero, a - b);
}

bool decide_less(const Dim& a, const Dim& b) {
  if (proves_at_most(b, a)) return false;
  if (proves_at_most(a + 1, b)) return true;
  throw UndecidedSize(UndecidedSize::Question::IsNegative, a - b);
}

int64_t decide_value(const Dim& dim) {
  if (const auto value = dim.constant()) return *value;
  throw UndecidedSize(UndecidedSize::Question::Value, dim);
}

}  // namespace weft
