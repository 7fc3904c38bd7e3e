#include <weft/io.h>

#include "api/formats/about.h"
#include "api/formats/npy.h"
#include "api/formats/npz.h"
#include "api/formats/picture.h"
#include "api/formats/safetensors.h"
#include "api/formats/zip.h"
#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/placeholder.h"
#include "onnx/model.h"

namespace weft {
namespace {

using formats::about;
using formats::Bytes;

/// Protocol buffers have no signature, but writers start with the lowest field: `dims` (plain or
/// packed) or, for a scalar, `data_type`.
bool may_be_tensor_proto(Bytes file) {
  return formats::as_text(file.first(1)).find_first_of("\x08\x0a\x10") == 0;
}

FileFormat format_of(Bytes file) {
  check_not_placeholder(file, "the file");
  if (formats::is_safetensors(file)) return FileFormat::Safetensors;
  if (formats::is_npy(file)) return FileFormat::Npy;
  if (formats::is_zip(file)) return FileFormat::Npz;
  if (formats::is_png(file)) return FileFormat::Png;
  if (formats::is_jpeg(file)) return FileFormat::Jpeg;
  if (may_be_tensor_proto(file)) return FileFormat::TensorProto;
  fail(ErrorKind::InvalidFile,
       "not a .npy, .npz, .pb, .safetensors, PNG or JPEG file; convert it to one of these");
}

/// The tensor is copied out of the mapping, so that the file may change afterwards.
NamedArrays read_tensor_proto(const std::string& path) {
  const auto [name, array] = onnx::read_tensor_file(path);
  const Bytes bytes = array.bytes();
  return {{name, Array(array.dtype(), array.shape(), {bytes.begin(), bytes.end()})}};
}

formats::Safetensors read_safetensors(const std::string& path) {
  const auto file = MappedFile::open(path);
  return about(path, [&] {
    check_not_placeholder(file->bytes(), "the file");
    return formats::decode_safetensors(file->bytes(), file);
  });
}

template <typename Write>
void save_with(const std::string& path, Write write) {
  about(path, [&] {
    AtomicFile file(path);
    write(file);
    file.commit_durably();
  });
}

}  // namespace

FileFormat detect_format(const std::string& path) {
  const MappedFile file(path);
  return about(path, [&] { return format_of(file.bytes()); });
}

NamedArrays load_arrays(const std::string& path) {
  const FileFormat format = detect_format(path);
  if (format == FileFormat::TensorProto) return read_tensor_proto(path);
  if (format == FileFormat::Safetensors) return read_safetensors(path).arrays;
  const MappedFile file(path);
  return about(path, [&]() -> NamedArrays {
    if (format == FileFormat::Npz) return formats::decode_npz(file.bytes());
    if (format == FileFormat::Npy) return {{"", formats::decode_npy(file.bytes())}};
    fail(ErrorKind::InvalidFile, "this is a picture, not a file of arrays; use load_image");
  });
}

Array load_array(const std::string& path) {
  const NamedArrays arrays = load_arrays(path);
  if (arrays.size() != 1) {
    fail(ErrorKind::InvalidFile, "{}: expected one array, but it holds {}", path, arrays.size());
  }
  return arrays.begin()->second;
}

void save_npy(const std::string& path, const Array& array) {
  save_with(path, [&](AtomicFile& file) {
    const formats::EncodedNpy npy = formats::encode_npy(array);
    file.write(formats::as_bytes(npy.header));
    file.write(npy.array.bytes());
  });
}

void save_npz(const std::string& path, const NamedArrays& arrays) {
  save_with(path, [&](AtomicFile& file) { formats::write_npz(file, arrays); });
}

void save_safetensors(const std::string& path, const NamedArrays& arrays,
                      const Metadata& metadata) {
  save_with(path, [&](AtomicFile& file) { formats::write_safetensors(file, arrays, metadata); });
}

Metadata load_metadata(const std::string& path) { return read_safetensors(path).metadata; }

Array load_image(const std::string& path, const ImageOptions& options) {
  const MappedFile file(path);
  return about(path, [&] {
    check_not_placeholder(file.bytes(), "the file");
    return formats::decode_image(file.bytes(), options);
  });
}

}  // namespace weft
