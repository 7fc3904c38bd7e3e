#include <weft/io.h>

#include "api/formats/npy.h"
#include "api/formats/picture.h"
#include "api/formats/safetensors.h"
#include "api/formats/zip.h"
#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "onnx/model.h"

namespace weft {
namespace {

using formats::Bytes;

constexpr std::string_view kMemberSuffix = ".npy";

/// Runs `action`, and puts `subject` in front of the message of any error.
template <typename Action>
auto about(std::string_view subject, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", subject, error.what());
  }
}

/// Protocol buffers have no signature, but writers start with the lowest field: `dims` (plain or
/// packed) or, for a scalar, `data_type`.
bool may_be_tensor_proto(Bytes file) {
  return formats::as_text(file.first(1)).find_first_of("\x08\x0a\x10") == 0;
}

FileFormat format_of(Bytes file) {
  if (file.empty()) fail(ErrorKind::InvalidFile, "the file is empty");
  if (formats::is_safetensors(file)) return FileFormat::Safetensors;
  if (formats::is_npy(file)) return FileFormat::Npy;
  if (formats::is_zip(file)) return FileFormat::Npz;
  if (formats::is_png(file)) return FileFormat::Png;
  if (formats::is_jpeg(file)) return FileFormat::Jpeg;
  if (may_be_tensor_proto(file)) return FileFormat::TensorProto;
  if (formats::as_text(file).starts_with("version https://git-lfs")) {
    fail(ErrorKind::InvalidFile, "this is a Git LFS pointer; fetch the file with `git lfs pull`");
  }
  fail(ErrorKind::InvalidFile, "not a .npy, .npz, .pb, .safetensors, PNG or JPEG file");
}

NamedArrays decode_npz(Bytes file) {
  NamedArrays arrays;
  for (const formats::ZipMember& member : formats::list_zip(file)) {
    std::string_view name = member.name;
    if (name.ends_with(kMemberSuffix)) name.remove_suffix(kMemberSuffix.size());
    about(fmt::format("member '{}'", member.name), [&] {
      if (!arrays.emplace(name, formats::decode_npy(extract(member))).second) {
        fail(ErrorKind::InvalidFile, "the archive has two arrays of this name");
      }
    });
  }
  return arrays;
}

/// NumPy answers the key "a.npy" with the member of that name, so beside such a key, the array "a"
/// goes without the suffix.
std::string member_name(const std::string& name, const NamedArrays& arrays) {
  const std::string usual = name + std::string(kMemberSuffix);
  return arrays.contains(usual) && !name.ends_with(kMemberSuffix) ? name : usual;
}

/// The tensor is copied out of the mapping, so that the file may change afterwards.
NamedArrays read_tensor_proto(const std::string& path) {
  const auto [name, array] = onnx::read_tensor_file(path);
  const Bytes bytes = array.bytes();
  return {{name, Array(array.dtype(), array.shape(), {bytes.begin(), bytes.end()})}};
}

formats::Safetensors read_safetensors(const std::string& path) {
  const auto file = MappedFile::open(path);
  return about(path, [&] { return formats::decode_safetensors(file->bytes(), file); });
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
    if (format == FileFormat::Npz) return decode_npz(file.bytes());
    if (format == FileFormat::Npy) return {{"", formats::decode_npy(file.bytes())}};
    fail(ErrorKind::InvalidFile, "this is a picture, not a file of arrays");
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
  about(path, [&] {
    const formats::EncodedNpy npy = formats::encode_npy(array);
    AtomicFile file(path);
    file.write(formats::as_bytes(npy.header));
    file.write(npy.array.bytes());
    file.commit();
  });
}

void save_npz(const std::string& path, const NamedArrays& arrays) {
  about(path, [&] {
    AtomicFile file(path);
    formats::ZipWriter zip(file);
    for (const auto& [name, array] : arrays) {
      const formats::EncodedNpy npy = formats::encode_npy(array);
      zip.add(member_name(name, arrays), {formats::as_bytes(npy.header), npy.array.bytes()});
    }
    zip.finish();
    file.commit();
  });
}

void save_safetensors(const std::string& path, const NamedArrays& arrays,
                      const Metadata& metadata) {
  about(path, [&] {
    AtomicFile file(path);
    formats::write_safetensors(file, arrays, metadata);
    file.commit();
  });
}

Metadata load_metadata(const std::string& path) { return read_safetensors(path).metadata; }

Array load_image(const std::string& path, const ImageOptions& options) {
  const MappedFile file(path);
  return about(path, [&] { return formats::decode_image(file.bytes(), options); });
}

}  // namespace weft
