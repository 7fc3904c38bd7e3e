// Symbolic shapes and coordinates, and decisions about sizes that may depend on run-time values.
#pragma once

#include <weft/array.h>
#include <weft/error.h>

#include <span>
#include <string>
#include <vector>

#include "base/dim.h"

namespace weft {

using Dims = std::vector<Dim>;

Dims to_dims(const Shape& shape);
Shape evaluate(const Dims& dims, const SymbolValues& sizes);
Dim product(std::span<const Dim> dims);
bool is_static(const Dims& dims);
uint64_t hash_of(const Dims& dims);
std::string to_string(const Dims& dims);

/// The shape of a batch of matrices, or the coordinates of an element in one.
Dims with_matrix(Dims batch, const Dim& row, const Dim& column);

/// The row-major position of `coordinates` in `shape`, and its inverse.
Dim flatten(std::span<const Dim> coordinates, std::span<const Dim> shape);
Dims unflatten(const Dim& position, std::span<const Dim> shape);

/// The coordinates in `to` of the element that is at `coordinates` in `from`.
Dims reshape_coordinates(const Dims& coordinates, const Dims& from, const Dims& to);

/// `result[i] = items[axes[i]]`
template <typename T>
std::vector<T> pick(const std::vector<T>& items, const std::vector<int>& axes) {
  std::vector<T> picked;
  picked.reserve(axes.size());
  for (const int axis : axes) picked.push_back(items.at(axis));
  return picked;
}

/// The axes from `begin` up to `end`.
std::vector<int> axis_range(int begin, int end);
std::vector<int> inverse_permutation(const std::vector<int>& axes);

/// Thrown when a question about sizes depends on their run-time values. The code that chose the
/// symbols catches it, narrows them to fit the actual inputs, and builds the graph again.
class UndecidedSize : public Error {
 public:
  enum class Question { IsZero, IsNegative, Value };

  UndecidedSize(Question question, Dim subject);

  Question question() const { return question_; }
  const Dim& subject() const { return subject_; }

 private:
  Question question_;
  Dim subject_;
};

/// Each gives an answer that holds for all values of the symbols, or throws UndecidedSize.
bool decide_equal(const Dim& a, const Dim& b);
bool decide_less(const Dim& a, const Dim& b);
int64_t decide_value(const Dim& dim);

}  // namespace weft
