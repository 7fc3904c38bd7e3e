// The part of the ZIP format that .npz files use: stored and deflated members, and zip64. zlib does
// the inflating. Debian 12's minizip cannot read zip64 fields, and libzip would bring in OpenSSL.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/atomic_file.h"
#include "formats/bytes.h"

namespace weft::formats {

bool is_zip(Bytes file);

/// Refers to the archive's bytes.
struct ZipMember {
  std::string_view name;
  Bytes packed;
  bool deflated = false;
  uint64_t size = 0;
  uint32_t crc = 0;
};

std::vector<ZipMember> list_zip(Bytes file);

/// The member's contents, checked against its size and checksum.
std::vector<std::byte> extract(const ZipMember& member);

/// Writes uncompressed members. The same members give the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(AtomicFile& file) : file_(file) {}

  /// Adds a member that holds `parts`, one after another.
  void add(std::string_view name, std::initializer_list<Bytes> parts);
  void finish();

 private:
  AtomicFile& file_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace weft::formats
