#pragma once

#include <gmock/gmock.h>
#include <weft/array.h>

#include <string>
#include <vector>

#include "support/onnx_builder.h"
#include "support/scratch_folder.h"

namespace weft::testing {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs the built `weft`, with its files in a scratch folder.
class CommandTest : public ::testing::Test {
 protected:
  using Arguments = std::vector<std::string>;

  Outcome weft(const Arguments& arguments) const;
  /// What it writes to standard error when that is a terminal.
  std::string terminal_output_of(const Arguments& arguments) const;
  /// Its standard output. It must succeed.
  std::string output_of(const Arguments& arguments) const;
  /// The cause that it gives. It must fail, with one line of error.
  std::string failure_of(const Arguments& arguments) const;

  /// These return the file's path.
  std::string save(const OnnxBuilder& model, const std::string& name = "model.onnx") const;
  std::string save(const Array& array, const std::string& name) const;

  ScratchFolder folder;

 private:
  int spawn(const Arguments& arguments, const std::string& error_path) const;

  ScratchFolder streams_;
};

/// y = x, of any type and shape.
OnnxBuilder identity_model(DType dtype, const std::vector<OnnxBuilder::Axis>& axes);

/// sum = a + b and product = a * b, all float32[batch, 2].
OnnxBuilder two_input_model();

}  // namespace weft::testing
