// ZIP archives, the container of .npz files, through minizip.
#pragma once

#include <functional>
#include <string_view>

#include "base/os/atomic_file.h"
#include "formats/bytes.h"

namespace weft::formats {

bool is_zip(Bytes file);

/// Calls `visit` with each member, once its size and checksum are verified. Errors name the member.
void read_zip(Bytes file, const std::function<void(std::string_view name, Bytes contents)>& visit);

/// Adds a member that holds `parts`, one after another.
using AddZipMember = std::function<void(std::string_view name, std::initializer_list<Bytes> parts)>;

/// Writes, uncompressed, the members that `add_members` adds. The same members give the same bytes.
void write_zip(AtomicFile& file, const std::function<void(const AddZipMember&)>& add_members);

}  // namespace weft::formats
