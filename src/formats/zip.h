// ZIP archives, the container of .npz files, through minizip.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "base/os/atomic_file.h"
#include "formats/bytes.h"

namespace weft::formats {

bool is_zip(Bytes file);

/// Calls `visit` with each member, once its size and checksum are verified. Errors name the member.
void read_zip(Bytes file, const std::function<void(std::string_view name, Bytes contents)>& visit);

/// Writes uncompressed members. The same members give the same bytes.
class ZipWriter {
 public:
  explicit ZipWriter(AtomicFile& file);
  ~ZipWriter();

  /// Adds a member that holds `parts`, one after another.
  void add(std::string_view name, std::initializer_list<Bytes> parts);
  void finish();

 private:
  struct Archive;

  void flush();

  AtomicFile& file_;
  std::unique_ptr<Archive> archive_;
};

}  // namespace weft::formats
