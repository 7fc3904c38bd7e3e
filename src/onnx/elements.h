// Tensors on the host whose integers may be symbolic sizes, and the primitive ops on them.
#pragma once

#include <span>
#include <vector>

#include "graph/ir/node.h"

namespace weft::onnx {

using ir::Op;
using ir::Value;
using ir::Values;

/// A number that is known at import: a Scalar, or a number that depends on size symbols.
class Element {
 public:
  explicit Element(const Scalar& number) : number_(number) {}
  /// `size` must fit `dtype`.
  Element(const Dim& size, DType dtype);
  /// A float whose value, as a double, has these bits.
  static Element from_bits(const Dim& bits, DType dtype);

  DType dtype() const { return number_.dtype(); }
  bool is_symbolic() const { return !size_.constant(); }
  /// Whether a Dim can represent the element. Floats may qualify: exporters cast sizes to float.
  bool is_whole() const;
  /// Truncates a fraction, and throws UndecidedSize if that is symbolic.
  Dim dim() const { return is_symbolic() && !is_bits_ ? size_ : Dim(scalar().as_int()); }
  /// The inverse of `from_bits`.
  Dim bits() const;
  /// Throws UndecidedSize if the element is symbolic.
  Scalar scalar() const;

  bool operator==(const Element&) const = default;

 private:
  Scalar number_;
  Dim size_;
  bool is_bits_ = false;
};

/// In row-major order.
using Elements = std::vector<Element>;

/// Whether `compute_elements` supports the op. It supports neither Input nor Weight.
bool is_computable(ir::Op op);

/// The elements of a node of static shape, from those of its inputs. Throws UndecidedSize where a
/// result has no symbolic form.
Elements compute_elements(const ir::Node& node, std::span<const Elements* const> inputs);

}  // namespace weft::onnx
