#include "formats/npz.h"

#include "formats/npy.h"
#include "formats/zip.h"

namespace weft::formats {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

/// Zip tools add entries for folders, and the macOS one adds entries for file attributes.
bool is_bookkeeping(std::string_view name, Bytes contents) {
  return (name.ends_with('/') && contents.empty()) ||
         (name.starts_with("__MACOSX/") && name.find("/._") != std::string::npos);
}

/// NumPy resolves the key "a.npy" to the member of exactly that name. So if the arrays include both
/// "a" and "a.npy", the member for "a" gets no suffix.
std::string member_name(const std::string& name, const NamedArrays& arrays) {
  std::string usual = name + std::string(kMemberSuffix);
  if (!arrays.contains(usual)) return usual;
  if (!name.ends_with(kMemberSuffix)) return name;
  fail(ErrorKind::InvalidArgument,
       "NumPy would take array '{}' for '{}'; save them as .safetensors", name, usual);
}

}  // namespace

NamedArrays decode_npz(Bytes file) {
  NamedArrays arrays;
  read_zip(file, [&](std::string_view name, Bytes contents) {
    if (is_bookkeeping(name, contents) && !is_npy(contents)) return;
    if (name.ends_with(kMemberSuffix)) name.remove_suffix(kMemberSuffix.size());
    if (!arrays.emplace(name, decode_npy(contents)).second) {
      fail(ErrorKind::InvalidFile, "the archive has two arrays of this name");
    }
  });
  return arrays;
}

void write_npz(AtomicFile& file, const NamedArrays& arrays) {
  write_zip(file, [&](const AddZipMember& add) {
    for (const auto& [name, array] : arrays) {
      const EncodedNpy npy = encode_npy(array);
      add(member_name(name, arrays), {as_bytes(npy.header), npy.array.bytes()});
    }
  });
}

}  // namespace weft::formats
