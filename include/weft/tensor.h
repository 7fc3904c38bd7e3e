/// Tensor: a lazy array on a device, and the numbers and operands that ops take.
#pragma once

#include <weft/array.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/explain.h>

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace weft {

namespace detail {
class TensorState;
}

class Operand;

/// A lazy tensor on a device. The functions of <weft/ops.h> check their arguments and record the
/// op; nothing runs until a result is realized or read, so that whole expressions fuse.
///
/// A Tensor is a handle: copies refer to the same tensor, and `=` makes one refer to another.
/// Threads may share a tensor as long as none of them assigns to it.
class Tensor {
 public:
  /// Refers to no tensor, as does one that is moved from. Any use but `is_null` is an error.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  /// A compiled function that used the old tensor through this handle is captured again.
  Tensor& operator=(Tensor other) noexcept;
  ~Tensor() = default;

  /// Copies the elements to `device`.
  explicit Tensor(const Array& array, const Device& device = Device::default_device());
  /// `values` are in row-major order, and give the tensor its type.
  template <typename T>
  Tensor(const Shape& shape, const std::vector<T>& values,
         const Device& device = Device::default_device())
      : Tensor(Array(shape, values), device) {}

  /// Whether it refers to no tensor, as for an optional input that is left out.
  bool is_null() const { return state_ == nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  /// The number of axes.
  int rank() const { return static_cast<int>(shape().size()); }
  /// The number of elements.
  int64_t size() const;
  const Device& device() const;

  /// Starts computing the elements, and keeps them on the device for later ops and reads.
  void realize() const;
  /// Whether it has elements of its own, though the device may still be computing them.
  bool is_realized() const;

  /// Realizes the tensor, waits for it, and copies it to the host. An error that only running can
  /// find, such as an index out of range, is thrown here at the latest.
  Array to_array() const;
  /// The elements in row-major order, converted as by `Array::astype`.
  template <typename T>
  std::vector<T> to_vector() const {
    return to_array().to_vector<T>();
  }
  /// The element of a tensor that has just one.
  template <typename T>
  T item() const {
    return only_element().to_vector<T>().front();
  }

  /// A copy on `device`, through which gradients flow. One to another device is made at once.
  Tensor to(const Device& device) const;

  /// Gives the tensor new elements, as lazily as any op. Every copy of this handle sees them, while
  /// expressions and views that were made from it earlier keep the old ones. The old memory is
  /// overwritten if nothing else needs it.
  ///
  /// The shape and type stay: `value` is broadcast and converted, though not from a float to an
  /// integer, nor from a number to bool. If `value` depends on an index that is out of range, this
  /// throws and changes nothing; it may have to wait for the device to find that out.
  Tensor& assign(const Operand& value);
  /// `x += y` is `x.assign(x + y)`, and so on.
  Tensor& operator+=(const Operand& other);
  Tensor& operator-=(const Operand& other);
  Tensor& operator*=(const Operand& other);
  Tensor& operator/=(const Operand& other);

 private:
  friend class detail::TensorState;

  Array only_element() const;

  std::shared_ptr<detail::TensorState> state_;
};

/// A C++ number. It is weak: beside a tensor it takes the tensor's type if that can hold its kind
/// of value, so `half * 2.0` stays float16. On its own it is bool, int64 or float32.
class Number {
 public:
  /// The widest type of each kind.
  using Value = std::variant<bool, int64_t, uint64_t, double>;

  template <typename T>
    requires std::is_arithmetic_v<T>
  Number(T value) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_same_v<T, bool>) {
      value_ = value;
    } else if constexpr (std::is_floating_point_v<T>) {
      value_ = static_cast<double>(value);
    } else {
      value_ = static_cast<std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>(value);
    }
  }

  const Value& value() const { return value_; }

 private:
  Value value_;
};

/// An argument that may be a tensor or a number.
class Operand {
 public:
  Operand(Tensor tensor) : value_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)
  template <typename T>
    requires std::is_convertible_v<T, Number>
  Operand(T number) : value_(Number(number)) {}  // NOLINT(google-explicit-constructor)

  /// One of these is null.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const Number* number() const { return std::get_if<Number>(&value_); }

 private:
  std::variant<Tensor, Number> value_;
};

/// Realizes tensors of one device with one plan, so that they share work and kernels. If that plan
/// fails as it runs, they all do.
void realize(const std::vector<Tensor>& tensors);

/// The kernels that `realize` would run. Nothing is run. The `cpu` device lists the kernels for
/// WebGPU's default limits.
Explanation explain(const std::vector<Tensor>& tensors, const ExplainOptions& options = {});

}  // namespace weft
