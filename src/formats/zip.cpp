#include "formats/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "base/printable.h"

namespace weft::formats {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr size_t kEndSize = 22;
constexpr size_t kEnd64LocatorSize = 20;

constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;
constexpr uint64_t kEncryptedFlag = 1;
constexpr uint64_t kUtf8Flag = 1 << 11;
constexpr uint64_t kZip64Version = 45;
constexpr uint64_t kZip64ExtraTag = 1;
constexpr uint64_t kFirstOfJanuary1980 = 0x21;

/// A field that is all ones has its true value in a zip64 record.
constexpr uint64_t kMax16 = 0xffff;
constexpr uint64_t kMax32 = 0xffffffff;

/// Deflate cannot do better, so a member that claims more is refused before memory is taken.
constexpr uint64_t kMaxCompressionRatio = 1032;
constexpr size_t kInflateStep = 1 << 20;

void expect_signature(ByteReader& reader, std::string_view signature) {
  if (as_text(reader.take(signature.size())) != signature) refuse_damaged();
}

Bytes find_directory(Bytes file) {
  if (file.size() < kEndSize) refuse_damaged();
  const size_t end = as_text(file).rfind(kEnd, file.size() - kEndSize);
  if (end == std::string_view::npos) refuse_damaged();

  const ByteReader start(file);
  ByteReader fields = start.at(end + 12);
  size_t width = 4;
  if (end >= kEnd64LocatorSize &&
      as_text(file).substr(end - kEnd64LocatorSize).starts_with(kEnd64Locator)) {
    fields = start.at(start.at(end - kEnd64LocatorSize + 8).integer(8));
    expect_signature(fields, kEnd64);
    fields.skip(36);
    width = 8;
  }
  const uint64_t size = fields.integer(width);
  return start.at(fields.integer(width)).take(size);
}

Bytes find_zip64_extra(Bytes extras) {
  for (ByteReader reader(extras); reader.rest().size() >= 4;) {
    const uint64_t tag = reader.integer(2);
    const Bytes data = reader.take(reader.integer(2));
    if (tag == kZip64ExtraTag) return data;
  }
  return {};
}

Bytes data_after_local_header(ByteReader header, std::string_view name, uint64_t size) {
  expect_signature(header, kLocalHeader);
  header.skip(22);
  const uint64_t name_size = header.integer(2);
  const uint64_t extras_size = header.integer(2);
  if (as_text(header.take(name_size)) != name) refuse_damaged();
  return header.at(extras_size).take(size);
}

ZipMember read_directory_entry(ByteReader& entry, Bytes file) {
  expect_signature(entry, kDirectoryEntry);
  entry.skip(4);  // Versions.
  const uint64_t flags = entry.integer(2);
  const uint64_t method = entry.integer(2);
  entry.skip(4);  // Time and date.
  const auto crc = static_cast<uint32_t>(entry.integer(4));
  uint64_t packed_size = entry.integer(4);
  uint64_t size = entry.integer(4);
  const uint64_t name_size = entry.integer(2);
  const uint64_t extras_size = entry.integer(2);
  const uint64_t comment_size = entry.integer(2);
  entry.skip(8);  // Disk and attributes.
  uint64_t offset = entry.integer(4);
  const std::string_view name = as_text(entry.take(name_size));
  ByteReader wide(find_zip64_extra(entry.take(extras_size)));
  entry.skip(comment_size);

  for (uint64_t* field : {&size, &packed_size, &offset}) {
    if (*field == kMax32 && !wide.at_end()) *field = wide.integer(8);
  }
  if ((flags & kEncryptedFlag) != 0) {
    fail(ErrorKind::Unsupported, "the archive is encrypted; pack it without a password");
  }
  if (method != kStored && method != kDeflated) {
    fail(ErrorKind::Unsupported, "ZIP compression method {} is not supported; use deflate", method);
  }
  const Bytes packed = data_after_local_header(ByteReader(file).at(offset), name, packed_size);
  return {name, packed, method == kDeflated, size, crc};
}

std::vector<std::byte> inflate_member(const ZipMember& member) {
  if (member.size / kMaxCompressionRatio > member.packed.size()) refuse_damaged();
  // Pages are touched only as the stream fills them, so a false size costs nothing.
  const size_t room = member.size + 1;  // The spare byte reveals a longer stream.
  std::vector<std::byte> contents;
  contents.reserve(room);

  z_stream stream{};
  ensure(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "zlib does not start");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(member.packed.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min<size_t>(member.packed.size() - stream.total_in, kInflateStep);
    stream.avail_out = std::min<size_t>(room - stream.total_out, kInflateStep);
    contents.resize(stream.total_out + stream.avail_out);
    stream.next_out = reinterpret_cast<Bytef*>(contents.data() + stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status != Z_STREAM_END) refuse_damaged();
  contents.resize(stream.total_out);
  return contents;
}

uint32_t update_crc(uint32_t crc, Bytes bytes) {
  if (bytes.empty()) return crc;  // To zlib, a null pointer means "start again".
  return static_cast<uint32_t>(
      crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

struct Field {
  uint64_t value;
  size_t width;
};

std::string pack(std::string_view lead, std::initializer_list<Field> fields) {
  std::string record(lead);
  for (const auto& [value, width] : fields) append_integer(record, value, width);
  return record;
}

}  // namespace

bool is_zip(Bytes file) {
  return as_text(file).starts_with(kLocalHeader) || as_text(file).starts_with(kEnd);
}

std::vector<ZipMember> list_zip(Bytes file) {
  std::vector<ZipMember> members;
  uint64_t packed_total = 0;
  for (ByteReader directory(find_directory(file)); !directory.at_end();) {
    members.push_back(read_directory_entry(directory, file));
    packed_total += members.back().packed.size();
    if (packed_total > file.size())
      refuse_damaged();  // Members that overlap could fill any memory.
  }
  return members;
}

std::vector<std::byte> extract(const ZipMember& member) {
  std::vector<std::byte> contents = member.deflated
                                        ? inflate_member(member)
                                        : std::vector(member.packed.begin(), member.packed.end());
  if (contents.size() != member.size) refuse_damaged();
  if (update_crc(0, contents) != member.crc) {
    fail(ErrorKind::InvalidFile, "the checksum is wrong; download or save the archive again");
  }
  return contents;
}

void ZipWriter::add(std::string_view name, std::initializer_list<Bytes> parts) {
  if (name.size() > kMax16 || name.find('\0') != std::string_view::npos) {
    fail(ErrorKind::InvalidArgument,
         "a name in an archive can neither contain NUL nor be longer than {} bytes; save the "
         "arrays as .safetensors",
         kMax16);
  }
  uint32_t crc = 0;
  uint64_t size = 0;
  for (const Bytes part : parts) {
    crc = update_crc(crc, part);
    size += part.size();
  }
  // Python refuses a whole archive in which a name is wrongly marked as UTF-8.
  const uint64_t flags = is_utf8(name) ? kUtf8Flag : 0;
  // Sizes and offsets always go in zip64 fields, so that large members need no path of their own.
  const std::string shared = pack("", {{kZip64Version, 2},
                                       {flags, 2},
                                       {kStored, 2},
                                       {0, 2},
                                       {kFirstOfJanuary1980, 2},
                                       {crc, 4},
                                       {kMax32, 4},
                                       {kMax32, 4},
                                       {name.size(), 2}});
  directory_ += pack(kDirectoryEntry, {{kZip64Version, 2}});
  directory_ += pack(shared, {{28, 2}, {0, 2}, {0, 8}, {kMax32, 4}});
  directory_ += pack(name, {{kZip64ExtraTag, 2}, {24, 2}, {size, 8}, {size, 8}, {file_.size(), 8}});
  ++count_;

  file_.write(as_bytes(std::string(kLocalHeader) + pack(shared, {{20, 2}}) +
                       pack(name, {{kZip64ExtraTag, 2}, {16, 2}, {size, 8}, {size, 8}})));
  for (const Bytes part : parts) file_.write(part);
}

void ZipWriter::finish() {
  const uint64_t offset = file_.size();
  const uint64_t size = directory_.size();
  file_.write(as_bytes(directory_));
  if (count_ >= kMax16 || file_.size() >= kMax32) {
    const std::string locator = pack(kEnd64Locator, {{0, 4}, {file_.size(), 8}, {1, 4}});
    file_.write(as_bytes(pack(kEnd64, {{44, 8},
                                       {kZip64Version, 2},
                                       {kZip64Version, 2},
                                       {0, 8},
                                       {count_, 8},
                                       {count_, 8},
                                       {size, 8},
                                       {offset, 8}})));
    file_.write(as_bytes(locator));
  }
  file_.write(as_bytes(pack(kEnd, {{0, 4},
                                   {std::min(count_, kMax16), 2},
                                   {std::min(count_, kMax16), 2},
                                   {std::min(size, kMax32), 4},
                                   {std::min(offset, kMax32), 4},
                                   {0, 2}})));
}

}  // namespace weft::formats
