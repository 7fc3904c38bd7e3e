// Writer is a kernel's fused epilogue: it turns a point of the kernel's domain into stores of the
// outputs, inlining all that lies between them and the anchors.
#pragma once

#include "compiler/codegen/overflow.h"
#include "compiler/codegen/reader.h"

namespace weft::codegen {

/// Stores wait for `flush`, so that the loads of several points overlap.
class Writer {
 public:
  /// `buffers` has one for each of the item's outputs.
  Writer(Builder& builder, const schedule::Item& item, const schedule::Layouts& layouts,
         Reader& reader, const OverflowCheck& overflow, std::vector<kernel::TensorBuffer> buffers);

  /// Computes the outputs at `at`, which is within the domain, to be stored if `guard` holds.
  void prepare(const Dims& at, const Expr& guard, bool per_row = false);
  /// Like `prepare`, for an item with one anchor, whose value at `at` is `result`. Points outside
  /// the domain are dropped, and so are those for which a given `guard` does not hold.
  void prepare_result(const Dims& at, const Element& result, const Expr& guard = {});
  void flush();
  /// Stores an element of the one output at once, at its own coordinates.
  void write_at(const Dims& at, const Element& value);
  /// For a fragment shader: stores the one output at once, at `position` in the thread's texel.
  void write_in_texel(const Dims& at, const Dim& position);

 private:
  struct Store {
    size_t output;
    Dim position;
    Element value;
    Expr guard;
  };

  void store(size_t output, const Dim& position, const Element& value);
  Element to_store(const ir::Value& value, const Dims& at);

  Builder& builder_;
  const schedule::Item& item_;
  const schedule::Layouts& layouts_;
  Reader& reader_;
  const OverflowCheck& overflow_;
  std::vector<kernel::TensorBuffer> buffers_;
  std::vector<Store> pending_;
};

}  // namespace weft::codegen
