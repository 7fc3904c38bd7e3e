#pragma once

#include <span>

#include "onnx/external_data.h"
#include "onnx/proto.h"

namespace weft::onnx {

/// The bytes of an ONNX file.
struct Source {
  /// Only the raw data of tensors may be deferred.
  FileBytes file;
  /// May be empty.
  FileOpener open_external;
};

/// These parse in place. Their errors leave it to the caller to name the file.
proto::Model read_model(const Source& source);
NamedArray read_lone_tensor(const Source& source);

}  // namespace weft::onnx
