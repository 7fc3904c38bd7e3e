/// Ops on lazy tensors. They mean what NumPy's functions of the same names do, except as noted.
///
/// Operands broadcast, and negative axes count from the end. Types promote as in NumPy, except that
/// nothing becomes float64 unasked: an integer beside a float takes the float's type, and where a
/// float is needed, it becomes float32. Integers wrap, and floats follow IEEE 754.
#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace weft {

/// One axis, a list of them, or by default all.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : list_(std::vector{axis}) {}  // NOLINT(google-explicit-constructor)
  Axes(std::initializer_list<int> axes) : list_(axes) {}
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}  // NOLINT(google-explicit-constructor)

  /// Absent for all axes.
  const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

// Creation. These take no memory unless they are realized.

Tensor zeros(const Shape& shape, DType dtype = DType::F32,
             const Device& device = Device::default_device());
Tensor ones(const Shape& shape, DType dtype = DType::F32,
            const Device& device = Device::default_device());
Tensor full(const Shape& shape, Number value, DType dtype = DType::F32,
            const Device& device = Device::default_device());
/// Whole numbers, up to but excluding `stop`. For fractions, use `linspace`.
Tensor arange(int64_t stop, DType dtype = DType::I64,
              const Device& device = Device::default_device());
Tensor arange(int64_t start, int64_t stop, int64_t step = 1, DType dtype = DType::I64,
              const Device& device = Device::default_device());
template <typename... Arguments>
  requires(std::is_floating_point_v<Arguments> || ...)
Tensor arange(Arguments...) = delete;
/// `count` evenly spaced numbers, from `start` to `stop` inclusive.
Tensor linspace(double start, double stop, int64_t count, DType dtype = DType::F32,
                const Device& device = Device::default_device());
/// A matrix with ones on a diagonal, which counts upwards from the main one.
Tensor eye(int64_t rows, int64_t columns, int64_t diagonal = 0, DType dtype = DType::F32,
           const Device& device = Device::default_device());
/// The same, with ones below that diagonal too.
Tensor tri(int64_t rows, int64_t columns, int64_t diagonal = 0, DType dtype = DType::F32,
           const Device& device = Device::default_device());
/// Of the shape, type and device of `x`.
Tensor zeros_like(const Tensor& x);
Tensor ones_like(const Tensor& x);
Tensor full_like(const Tensor& x, Number value);
/// Appends an axis of `classes`, with a one at each index. An index out of range is an error.
Tensor one_hot(const Tensor& indices, int64_t classes, DType dtype = DType::F32);

// Arithmetic. Integer division by zero gives zero.

Tensor operator-(const Tensor& x);
Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
/// Gives floats, even for integers.
Tensor operator/(const Operand& a, const Operand& b);
Tensor floor_divide(const Operand& a, const Operand& b);
/// Has the sign of `b`, as Python's `%`.
Tensor remainder(const Operand& a, const Operand& b);
/// Has the sign of `a`, as C++'s `%`.
Tensor fmod(const Operand& a, const Operand& b);
/// Negative powers of integers truncate.
Tensor pow(const Operand& base, const Operand& exponent);
Tensor minimum(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor clip(const Tensor& x, const Operand& low, const Operand& high);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// Halves go to even.
Tensor round(const Tensor& x);

Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor sqrt(const Tensor& x);
/// `1 / sqrt(x)`
Tensor rsqrt(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor atan2(const Operand& y, const Operand& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
Tensor erf(const Tensor& x);

// Activations.

/// `maximum(x, 0)`
Tensor relu(const Tensor& x);
/// `x` where it is positive, and else `slope * x`.
Tensor leaky_relu(const Tensor& x, double slope = 0.01);
/// `1 / (1 + exp(-x))`
Tensor sigmoid(const Tensor& x);
/// `x * sigmoid(x)`
Tensor silu(const Tensor& x);
/// `log(1 + exp(x))`, which never overflows.
Tensor softplus(const Tensor& x);
/// The exact form, with `erf`.
Tensor gelu(const Tensor& x);
/// The approximation with `tanh`.
Tensor gelu_tanh(const Tensor& x);

// Comparisons, which give bool, and bit operations, which are logical on bool.

Tensor operator==(const Operand& a, const Operand& b);
Tensor operator!=(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);
Tensor is_nan(const Tensor& x);
Tensor is_inf(const Tensor& x);
Tensor is_finite(const Tensor& x);
Tensor operator~(const Tensor& x);
Tensor operator&(const Operand& a, const Operand& b);
Tensor operator|(const Operand& a, const Operand& b);
Tensor operator^(const Operand& a, const Operand& b);
Tensor left_shift(const Operand& x, const Operand& count);
Tensor right_shift(const Operand& x, const Operand& count);

Tensor where(const Tensor& condition, const Operand& if_true, const Operand& if_false);
/// Converts as `Array::astype` does.
Tensor astype(const Tensor& x, DType dtype);

// Views. They cost no kernel: whatever reads them does the index arithmetic.

/// One extent may be -1, for whatever is left.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Axis i of the result is axis `axes[i]` of `x`. By default the axes are reversed.
Tensor transpose(const Tensor& x, const Axes& axes = {});
Tensor swap_axes(const Tensor& x, int a, int b);
/// The other axes keep their order.
Tensor move_axis(const Tensor& x, int from, int to);
/// Joins the axes from `first` to `last` inclusive into one.
Tensor flatten(const Tensor& x, int first = 0, int last = -1);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// By default, drops every axis of extent one.
Tensor squeeze(const Tensor& x, const Axes& axes = {});
/// Inserts an axis of extent one.
Tensor unsqueeze(const Tensor& x, int axis);
/// Python's `x[start:stop:step]` along `axis`. Pass `std::nullopt` to leave an end out.
Tensor slice(const Tensor& x, int axis, std::optional<int64_t> start, std::optional<int64_t> stop,
             int64_t step = 1);
Tensor flip(const Tensor& x, const Axes& axes = {});
/// Without an axis, rolls the elements in row-major order.
Tensor roll(const Tensor& x, int64_t shift, std::optional<int> axis = {});
/// All of `x`, `counts[i]` times along axis i. The shorter of the two gets leading ones.
Tensor tile(const Tensor& x, const Shape& counts);
/// Each element `count` times in a row, along `axis` or in the flattened tensor.
Tensor repeat(const Tensor& x, int64_t count, std::optional<int> axis = {});
/// Replaces the last two axes with one of their diagonals, counted upwards from the main one.
Tensor diagonal(const Tensor& x, int64_t offset = 0);
/// Zeroes what is above, or below, a diagonal of the last two axes.
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

/// `widths` has the number of elements to add before and after each axis.
Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& widths,
           Number value = 0);

/// What `a b c` becomes with two more elements on each side.
enum class PadMode {
  Edge,     ///< `a a a b c c c`
  Reflect,  ///< `c b a b c b a`
  Wrap,     ///< `b c a b c a b`
};

/// Pads with copies of the tensor's own elements.
Tensor pad(const Tensor& x, const std::vector<std::pair<int64_t, int64_t>>& widths, PadMode mode);

Tensor concat(const std::vector<Tensor>& pieces, int axis = 0);
Tensor stack(const std::vector<Tensor>& pieces, int axis = 0);
/// Into `count` equal pieces.
std::vector<Tensor> split(const Tensor& x, int64_t count, int axis = 0);
/// Into the slices before, between and after `positions`.
std::vector<Tensor> split_at(const Tensor& x, const std::vector<int64_t>& positions, int axis = 0);

// Indexing. Negative indices count from the end, and one out of range is an error.

Tensor take(const Tensor& x, const Tensor& indices, int axis);
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis);

/// How an element is combined with the values put there. With `Replace`, the last value wins.
enum class PutMode { Replace, Add, Multiply, Min, Max };

/// A copy of `x` with `values` put where `take_along_axis` would read. `values` take the type of
/// `x`; they and `indices` broadcast to its other axes. Repeated indices give the same result on
/// every run.
Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values, int axis,
                      PutMode mode = PutMode::Replace);

/// Python's `start:stop:step`. `Slice{}` takes a whole axis.
struct Slice {
  std::optional<int64_t> start = {};
  std::optional<int64_t> stop = {};
  int64_t step = 1;
};
/// Python's `None`: inserts an axis of extent one.
struct NewAxis {};
/// Python's `...`: takes whole as many axes as the other indices leave.
struct Ellipsis {};

/// One entry of a NumPy subscript. A tensor holds integers, or is a mask of bools.
using Index = std::variant<int64_t, Slice, NewAxis, Ellipsis, Tensor>;

/// NumPy's `x[indices...]`, as in `at(x, {0, Slice{1, -1}, Ellipsis{}, rows})`. A mask decides the
/// result's shape, so it is read at once.
Tensor at(const Tensor& x, const std::vector<Index>& indices);

/// A copy of `x` with `values` put where `at` would read, so that NumPy's `x[indices...] = values`
/// is `x.assign(put(x, indices, values))`. `values` take the type of `x`, and broadcast. A mask is
/// not read if it is the only index, and every place in it gets the same values.
Tensor put(const Tensor& x, const std::vector<Index>& indices, const Operand& values,
           PutMode mode = PutMode::Replace);

// Sorting. It is stable in either direction, NaN is greater than any number, and -0 equals 0.

Tensor sort(const Tensor& x, int axis = -1, bool descending = false);
/// The int64 positions along `axis` from which `sort` takes its elements.
Tensor argsort(const Tensor& x, int axis = -1, bool descending = false);

/// What `top_k` gives.
struct TopK {
  Tensor values;
  Tensor indices;  ///< int64
};

/// The first `k` of `sort` and of `argsort`, descending if `largest`. For a small `k` it is much
/// less work.
TopK top_k(const Tensor& x, int64_t k, int axis = -1, bool largest = true);

// Reductions. Sums and products of integers and bools have 64 bits.

Tensor sum(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor prod(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
/// The variance. It divides by the number of elements less `ddof`.
Tensor var(const Tensor& x, const Axes& axes = {}, bool keep_dims = false, int64_t ddof = 0);
/// The standard deviation: NumPy's `std`.
Tensor stddev(const Tensor& x, const Axes& axes = {}, bool keep_dims = false, int64_t ddof = 0);
/// `log(sum(exp(x)))`, which never overflows.
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor min(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor max(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor all(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
Tensor any(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
/// The first position of the extreme along `axis`, or without one in the flattened tensor.
Tensor argmin(const Tensor& x, std::optional<int> axis = {}, bool keep_dims = false);
Tensor argmax(const Tensor& x, std::optional<int> axis = {}, bool keep_dims = false);
/// The sum, product, minimum or maximum of the elements up to each along `axis`.
Tensor cumsum(const Tensor& x, int axis);
Tensor cumprod(const Tensor& x, int axis);
Tensor cummin(const Tensor& x, int axis);
Tensor cummax(const Tensor& x, int axis);
/// `h[t] = a[t] * h[t - 1] + b[t]` along `axis`, in parallel. `initial` is the `h` before the
/// first, without that axis, or else zero. `a` and `b` broadcast, and the result is a float.
Tensor linear_scan(const Tensor& a, const Tensor& b, int axis,
                   const std::optional<Tensor>& initial = {});

// Neural network layers.

Tensor matmul(const Tensor& a, const Tensor& b);
/// As in `einsum("bij,bjk->bik", {a, b})`. The operands are multiplied from left to right.
Tensor einsum(const std::string& equation, const std::vector<Tensor>& operands);

/// Each list is empty, or has a value for each axis after batch and channel.
struct ConvOptions {
  std::vector<int64_t> strides = {};
  std::vector<int64_t> padding = {};  ///< On both sides. For uneven padding, use `pad`.
  std::vector<int64_t> dilations = {};
  int64_t groups = 1;
};

/// Cross-correlates [N, C, size...] with [O, C / groups, taps...], as PyTorch's `conv2d` and its
/// like do.
Tensor conv(const Tensor& x, const Tensor& weights, const ConvOptions& options = {});

/// The transpose of `conv` with these options, for weights [C, O / groups, taps...], as PyTorch's
/// `conv_transpose2d` and its like. `output_padding` lengthens each axis of the result at its end.
Tensor conv_transpose(const Tensor& x, const Tensor& weights, const ConvOptions& options = {},
                      const std::vector<int64_t>& output_padding = {});

/// As ConvOptions, but the strides are the window's size by default.
struct PoolOptions {
  std::vector<int64_t> strides = {};
  std::vector<int64_t> padding = {};  ///< Takes no part in the maximum or the average.
  std::vector<int64_t> dilations = {};
};

/// Over [N, C, size...].
Tensor max_pool(const Tensor& x, const Shape& window, const PoolOptions& options = {});
Tensor avg_pool(const Tensor& x, const Shape& window, const PoolOptions& options = {});

/// `exp(x) / sum(exp(x))` over `axes`, and its logarithm. Neither overflows.
Tensor softmax(const Tensor& x, const Axes& axes = -1);
Tensor log_softmax(const Tensor& x, const Axes& axes = -1);
/// To zero mean and unit variance over `axes`. A scale and a shift after it fuse with it.
Tensor layer_norm(const Tensor& x, const Axes& axes = -1, double epsilon = 1e-5);
/// `x / sqrt(mean(x * x) + epsilon)` over `axes`.
Tensor rms_norm(const Tensor& x, const Axes& axes = -1, double epsilon = 1e-5);
/// As `layer_norm`, over each of `groups` runs of channels in each item of [N, C, size...].
Tensor group_norm(const Tensor& x, int64_t groups, double epsilon = 1e-5);
/// `(x - mean) / sqrt(variance + epsilon)` for [N, C, size...] and statistics of shape [C].
Tensor batch_norm(const Tensor& x, const Tensor& mean, const Tensor& variance,
                  double epsilon = 1e-5);

/// Which keys a query sees, and how its scores are scaled.
struct AttentionOptions {
  /// Broadcasts to [batch..., Q, K]. If bool, it is true where a query sees a key; if float, it is
  /// added to the scores.
  std::optional<Tensor> mask = {};
  /// Hides later keys. The last query lines up with the last key, as with a KV cache.
  bool causal = false;
  std::optional<double> scale = {};  ///< By default, `1 / sqrt(D)`.
};

/// `softmax(scale * queries @ keys^T) @ values` for [batch..., Q, D], [batch..., K, D] and
/// [batch..., K, V]. A query from which every key is hidden gives zeros.
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values,
                 const AttentionOptions& options = {});

// Printing, as NumPy's `str`. Of more than 1000 elements, only the ends of each axis are read.

std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& stream, const Tensor& x);

// Steering the compiler.

/// The same values, stored in row-major order rather than fused into what reads them.
Tensor contiguous(const Tensor& x);
/// The same values. `name` appears among the sources of the kernels that compute them, in `explain`
/// and in errors; it covers the ops before it that are not yet labelled or realized.
Tensor label(const Tensor& x, const std::string& name);

}  // namespace weft
