// Weights: a checkpoint's tensors as float32 graph values, which stay packed on the device.
#pragma once

#include "graph/ops/quantised.h"
#include "llm/checkpoint.h"

namespace weft::llm {

using ir::Value;
using ir::Values;

class Weights {
 public:
  /// `quantize` is as in LanguageModelOptions. `checkpoint` must outlive the weights.
  Weights(const Checkpoint& checkpoint, std::string quantize);

  bool has(std::string_view name) const { return checkpoint_.tensors.contains(name); }
  /// The extent of an axis. A negative one counts from the end.
  int64_t extent(const std::string& name, int axis) const;

  /// A small tensor. Its stored shape may have further axes of extent one.
  Value tensor(const std::string& name, const Shape& shape);
  /// A matrix with a row for each output, or a stack of them. Matrices of the same format become
  /// one, in the order of `names`, so the result may have fewer entries.
  Values matrices(const std::vector<std::string>& names, int64_t inputs);
  Value matrix(const std::string& name, int64_t inputs) { return matrices({name}, inputs).front(); }
  /// A matrix that is only given to `take`, and so need not be in the device's own memory.
  Value lookup_table(const std::string& name, int64_t width);
  /// Numbers that the host has computed. `key` identifies them from build to build.
  Value table(const std::string& key, const Array& numbers);

  std::span<const Array> arrays() const { return arrays_; }
  /// The positions in `arrays` of the lookup tables.
  std::span<const int64_t> lookup_tables() const { return lookup_tables_; }
  /// Throws if the checkpoint has a tensor that no graph has asked for, as it must then be of an
  /// architecture that differs from the one that was built.
  void check_all_used() const;

 private:
  const StoredTensor& find(const std::string& name) const;
  /// The stored elements or blocks.
  Value stored(const std::string& name);
  Value decode_matrix(const Value& stored, std::string_view format, bool may_round);
  ops::MakeConstant format_tables();

  const Checkpoint& checkpoint_;
  std::string quantize_;
  std::vector<Array> arrays_;
  std::vector<int64_t> lookup_tables_;
  std::map<std::string, Value> known_;
};

/// The rows of an embedding table, or the matrices of a stack, at the int32 `indices`.
Value take(const Value& matrix, const Value& indices);

}  // namespace weft::llm
