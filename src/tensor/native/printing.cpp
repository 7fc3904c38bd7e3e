// Tensors as text, in the layout of NumPy's `str`.
#include <weft/ops.h>

#include <algorithm>
#include <cmath>
#include <ostream>
#include <sstream>

#include "base/error.h"
#include "base/scalar.h"

namespace weft {
namespace {

constexpr int64_t kMaxShownWhole = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr size_t kLineWidth = 75;
constexpr int kMaxDecimals = 8;

using Cells = std::vector<std::string>;

std::string with_decimals(double value, int decimals, bool scientific) {
  return scientific ? fmt::format("{:#.{}e}", value, decimals)
                    : fmt::format("{:#.{}f}", value, decimals);
}

/// The fewest decimals, up to `most`, that show `number` as exactly as `most` decimals do.
int decimals_needed(const Scalar& number, bool scientific, int most) {
  const auto rounded = [&](int decimals) {
    std::istringstream text(with_decimals(number.as_double(), decimals, scientific));
    text.imbue(std::locale::classic());
    double value = 0;
    text >> value;
    return Scalar(value).to(number.dtype());
  };
  int decimals = 0;
  while (decimals < most && rounded(decimals) != rounded(most)) ++decimals;
  return decimals;
}

/// Formats all numbers in one notation, padded so that right-aligned cells line up their points.
Cells float_cells(const std::vector<Scalar>& numbers) {
  double smallest = INFINITY;
  double largest = 0;
  for (const Scalar& number : numbers) {
    const double size = std::abs(number.as_double());
    if (size == 0 || !std::isfinite(size)) continue;
    smallest = std::min(smallest, size);
    largest = std::max(largest, size);
  }
  const bool scientific =
      largest >= 1e8 || static_cast<float>(smallest) < 1e-4F || largest / smallest > 1e3;
  std::vector<int> decimals;
  for (const Scalar& number : numbers)
    decimals.push_back(decimals_needed(number, scientific, kMaxDecimals));
  const int most = std::ranges::max(decimals);
  Cells cells;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double value = numbers[i].as_double();
    if (!std::isfinite(value)) {
      cells.push_back(std::isnan(value) ? "nan" : fmt::format("{}", value));
    } else if (scientific) {
      cells.push_back(with_decimals(value, most, true));
    } else {
      cells.push_back(with_decimals(value, decimals[i], false) +
                      std::string(most - decimals[i], ' '));
    }
  }
  return cells;
}

Cells cells_of(const Array& array) {
  const DType dtype = array.dtype();
  std::vector<Scalar> numbers;
  for (int64_t i = 0; i < array.size(); ++i) numbers.push_back(Scalar::at(array, i));
  if (is_float(dtype)) return float_cells(numbers);
  Cells cells;
  for (const Scalar& number : numbers) {
    cells.push_back(dtype != DType::Bool ? number.to_string()
                    : number.as_bool()   ? "True"
                                         : "False");
  }
  return cells;
}

/// Lays out the cells in nested brackets.
class ArrayPrinter {
 public:
  /// `array` holds the shown elements of a tensor of shape `whole`.
  ArrayPrinter(const Array& array, Shape whole)
      : shown_(array.shape()), whole_(std::move(whole)), cells_(cells_of(array)) {
    if (array.dtype() == DType::Bool) width_ = std::string_view("False").size();
    for (const std::string& cell : cells_) width_ = std::max(width_, cell.size());
    add_block(0);
  }

  const std::string& text() const { return text_; }

 private:
  void add_block(size_t axis) {
    if (axis == shown_.size()) {
      text_ += fmt::format("{:>{}}", cells_[next_++], width_);
      return;
    }
    text_ += '[';
    for (int64_t i = 0; i < shown_[axis]; ++i) {
      if (i == kEdgeItems && shown_[axis] < whole_[axis]) {
        separate(axis, std::string_view("...").size());
        text_ += "...";
      }
      if (i > 0) separate(axis, width_);
      add_block(axis + 1);
    }
    text_ += ']';
  }

  /// Makes room along `axis` for an item of `width`.
  void separate(size_t axis, size_t width) {
    const size_t inner_axes = shown_.size() - 1 - axis;
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + 1 + width + shown_.size() <= kLineWidth) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(std::max<size_t>(inner_axes, 1), '\n').append(axis + 1, ' ');
  }

  Shape shown_;
  Shape whole_;
  Cells cells_;
  size_t width_ = 0;
  size_t next_ = 0;
  std::string text_;
};

Tensor ends_of_axes(Tensor x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape()[axis] <= 2 * kEdgeItems) continue;
    x = concat({slice(x, axis, 0, kEdgeItems), slice(x, axis, -kEdgeItems, std::nullopt)}, axis);
  }
  return x;
}

}  // namespace

std::string to_string(const Tensor& x) {
  if (x.size() == 0) return "[]";
  if (x.rank() == 0) {
    const std::string cell = cells_of(x.to_array()).front();
    return cell.ends_with('.') ? cell + '0' : cell;
  }
  x.realize();  // Like any read; also keeps each edge slice from recomputing `x`.
  return ArrayPrinter((x.size() > kMaxShownWhole ? ends_of_axes(x) : x).to_array(), x.shape())
      .text();
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

}  // namespace weft
