#include "formats/npz.h"

#include "base/error_context.h"
#include "formats/npy.h"
#include "formats/zip.h"

namespace weft::formats {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

/// Zip tools add entries for folders, and that of macOS some for its own attributes.
bool is_bookkeeping(const ZipMember& member) {
  return (member.name.ends_with('/') && member.size == 0) ||
         (member.name.starts_with("__MACOSX/") && member.name.find("/._") != std::string::npos);
}

/// NumPy answers the key "a.npy" with the member of that name, so beside such a key, the array "a"
/// goes without the suffix.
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
  for (const ZipMember& member : list_zip(file)) {
    with_context(fmt::format("member '{}'", member.name), [&] {
      const std::vector<std::byte> contents = extract(member);
      if (is_bookkeeping(member) && !is_npy(contents)) return;
      std::string_view name = member.name;
      if (name.ends_with(kMemberSuffix)) name.remove_suffix(kMemberSuffix.size());
      if (!arrays.emplace(name, decode_npy(contents)).second) {
        fail(ErrorKind::InvalidFile, "the archive has two arrays of this name");
      }
    });
  }
  return arrays;
}

void write_npz(AtomicFile& file, const NamedArrays& arrays) {
  ZipWriter zip(file);
  for (const auto& [name, array] : arrays) {
    const EncodedNpy npy = encode_npy(array);
    zip.add(member_name(name, arrays), {as_bytes(npy.header), npy.array.bytes()});
  }
  zip.finish();
}

}  // namespace weft::formats
