// Files: the external data of a model, which JavaScript holds. Only small tensors enter the
// module's memory. The others stay remote, and go from their file straight to the device.
#pragma once

#include <map>

#include "onnx/external_data.h"
#include "web/wasm/json.h"

namespace weft::web {

class Files {
 public:
  /// `number` is the file's in RemoteBytes. `head` is its first few bytes.
  void add_file(std::string location, int number, uint64_t size, FileBytes head);
  /// Gives the elements of the tensor at `offset`. Any tensor that is not given so is remote.
  void add_elements(const std::string& location, uint64_t offset, FileBytes elements);

  /// As an onnx::ExternalReader.
  Array read(const onnx::ExternalTensor& tensor);

 private:
  struct File {
    int number;
    uint64_t size;
    FileBytes head;
    /// By offset and length.
    std::map<std::pair<uint64_t, size_t>, FileBytes> tensors;
  };

  File& find(std::string_view location);

  std::map<std::string, File, std::less<>> files_;
};

/// Whether this module has all of a model's ops, and where each of its external tensors lies.
Json inspect_model(std::span<const std::byte> model, const std::string& name);

}  // namespace weft::web
