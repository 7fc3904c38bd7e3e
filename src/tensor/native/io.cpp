#include <weft/io.h>

#include "base/error_context.h"
#include "base/os/atomic_file.h"
#include "base/os/file_image.h"
#include "base/placeholder.h"
#include "base/warnings.h"
#include "formats/npy.h"
#include "formats/npz.h"
#include "formats/picture.h"
#include "formats/safetensors.h"
#include "formats/shard_index.h"
#include "formats/zip.h"
#include "onnx/model.h"

namespace weft {
namespace {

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
  if (formats::may_be_shard_index(file)) return FileFormat::Safetensors;
  if (may_be_tensor_proto(file)) return FileFormat::TensorProto;
  fail(ErrorKind::InvalidFile,
       "not a .npy, .npz, .pb, .safetensors, PNG or JPEG file; convert it to one of these");
}

formats::ShardIndex read_shard_index(const FileImage& file) {
  if (file.place().size() > formats::kLongestHeader) {
    fail(ErrorKind::InvalidFile, "an index of shards may take at most {} bytes",
         formats::kLongestHeader);
  }
  return formats::decode_shard_index(file.bytes());
}

/// Shards must lie within the index's folder, by the same rule as an ONNX model's external data.
NamedArrays read_shards(const formats::ShardIndex& index, const std::string& path) {
  NamedArrays arrays;
  for (const auto& listed : index.shards) {
    with_context(fmt::format("shard '{}'", listed.first), [&] {
      const FileBytes file = open_beside(path, listed.first);
      check_not_placeholder(file.bytes, listed.first);
      const NamedArrays held =
          formats::decode_safetensors(file.deferred->load(file.bytes), file.owner).arrays;
      for (const std::string& name : listed.second) {
        if (!held.contains(name)) {
          fail(ErrorKind::InvalidFile,
               "it has no array '{}', though the index says so; download both again", name);
        }
        arrays.emplace(name, held.at(name));
      }
    });
  }
  return arrays;
}

template <typename Write>
void save_with(const std::string& path, Write write) {
  with_context(path, [&] {
    AtomicFile file(path);
    write(file);
    file.commit_durably();
  });
}

}  // namespace

FileFormat detect_format(const std::string& path) {
  const FileImage file(path);
  return with_context(path, [&] { return format_of(file.head(kSignatureBytes)); });
}

NamedArrays load_arrays(const std::string& path) {
  const auto file = std::make_shared<const FileImage>(path);
  const Bytes head = file->head(kSignatureBytes);
  const FileFormat format = with_context(path, [&] { return format_of(head); });
  if (format == FileFormat::TensorProto) {
    const auto [name, array] = onnx::read_tensor_file(path);
    return {{name, DeferredBytes::loaded(array)}};
  }
  return with_context(path, [&]() -> NamedArrays {
    if (formats::is_safetensors(head))
      return formats::decode_safetensors(file->bytes(), file).arrays;
    if (format == FileFormat::Safetensors) return read_shards(read_shard_index(*file), path);
    if (format == FileFormat::Npz) return formats::decode_npz(file->bytes());
    if (format == FileFormat::Npy) return {{"", formats::decode_npy(file->bytes())}};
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

Metadata load_metadata(const std::string& path) {
  const FileImage file(path);
  return with_context(path, [&] {
    const Bytes head = file.head(kSignatureBytes);
    check_not_placeholder(head, "the file");
    if (!formats::is_safetensors(head) && formats::may_be_shard_index(head)) {
      return read_shard_index(file).metadata;
    }
    file.head(formats::header_end(head));  // The arrays are dropped unread.
    return formats::decode_safetensors(file.place(), nullptr).metadata;
  });
}

Array load_image(const std::string& path, const ImageOptions& options) {
  const FileImage file(path);
  const formats::DecodedImage image = with_context(path, [&] {
    check_not_placeholder(file.head(kSignatureBytes), "the file");
    return formats::decode_image(file.bytes(), options);
  });
  if (image.was_transparent && (options.on_warning || options.background.empty())) {
    Warnings(options.on_warning)
        .warn(fmt::format("{}: the picture has transparent pixels, so it is laid over {}", path,
                          options.background.empty() ? "white" : "the given background"));
  }
  return image.pixels;
}

}  // namespace weft
