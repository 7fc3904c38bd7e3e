// onnx::Model: an ONNX file as a graph source.
#pragma once

#include "model/source.h"
#include "onnx/external_data.h"
#include "onnx/proto.h"
#include "onnx/weights.h"

namespace weft::onnx {

/// Every error names the file. Unsupported ops are no error until `check_supported`.
class Model final : public model::Source {
 public:
  /// Opens the file, and any external data beside it.
  static std::unique_ptr<Model> open(const std::string& path);
  static std::unique_ptr<Model> from_bytes(std::vector<std::byte> bytes,
                                           std::string name = "model");
  /// Reads the file's bytes in place.
  Model(ModelFile file, std::string name);
  /// Takes a completed model (see reader.h), which owns its strings.
  Model(proto::Model parsed, std::string name);

  const std::string& name() const override { return name_; }
  const ModelInfo& info() const override { return info_; }
  /// Most weights stay in their file until they are needed.
  std::span<const Array> weights() const override { return weights_.arrays(); }
  std::vector<model::State> state() const override;
  model::OrNeeded<model::Stage> build(const model::Request& request) override;

  void check_supported() const override;
  model::AxisSet growing_axes(const model::Arguments& arguments) const override;
  int64_t stage_limit() const override { return proto_.limits.stages; }
  std::string_view find_tensor(const Shape& shape, std::string_view node) const override;
  Array default_of(const std::string& input) const override;
  std::map<std::string, model::Variable> variables() const override;
  void assign_variables(const NamedArrays& values) override;

  const proto::Graph& graph() const { return proto_.graph; }
  Limits& limits() { return proto_.limits; }
  /// `name` is spelled as in `ModelInfo::unsupported`.
  void define_op(const std::string& name, std::shared_ptr<const ExternalOp> op);

 private:
  std::string name_;
  ModelFile file_;
  proto::Model proto_;
  ModelInfo info_;
  Weights weights_;
};

/// Reads a file that holds one TensorProto, as the `.pb` files of ONNX test data do.
NamedArray read_tensor_file(const std::string& path);

}  // namespace weft::onnx
