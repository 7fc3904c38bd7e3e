#include "formats/zip.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error_context.h"
#include "base/printable.h"

namespace weft::formats {
namespace {

constexpr std::string_view kEndRecord = "PK\5\6";
constexpr size_t kEndRecordBytes = 22;
constexpr size_t kEntryBytes = 46;  // Of a directory entry, before its name.
constexpr size_t kMaxNameBytes = 0xffff;
constexpr uLong kEncryptedFlag = 1;
constexpr uLong kUtf8Flag = 1 << 11;
/// Deflate's best ratio. A member that claims more is refused before memory is allocated.
constexpr uint64_t kMaxCompressionRatio = 1032;
constexpr size_t kChunkBytes = 1 << 20;

void check_read(int status) {
  if (status == UNZ_CRCERROR) {
    fail(ErrorKind::InvalidFile, "the checksum is wrong; download or save the archive again");
  }
  if (status < 0) refuse_damaged();
}

void check_written(int status) { ensure(status == ZIP_OK, "minizip cannot write the archive"); }

std::vector<std::byte> extract(unzFile archive, const unz_file_info64& member,
                               std::string_view name, Bytes file) {
  if ((member.flag & kEncryptedFlag) != 0) {
    fail(ErrorKind::Unsupported, "the archive is encrypted; pack it without a password");
  }
  if (member.compression_method != 0 && member.compression_method != Z_DEFLATED) {
    fail(ErrorKind::Unsupported, "ZIP compression method {} is not supported; use deflate",
         member.compression_method);
  }
  if (member.uncompressed_size / kMaxCompressionRatio > member.compressed_size) refuse_damaged();
  check_read(unzOpenCurrentFile(archive));
  // No checksum covers the name, and minizip does not compare it with the local header's copy.
  const uint64_t name_end =
      unzGetCurrentFileZStreamPos64(archive) - unzGetLocalExtrafield(archive, nullptr, 0);
  if (!as_text(ByteReader(file).take(name_end)).ends_with(name)) refuse_damaged();
  // Pages are touched only as they are filled, so a false size costs nothing.
  std::vector<std::byte> contents;
  contents.reserve(member.uncompressed_size);
  while (contents.size() < member.uncompressed_size) {
    const size_t done = contents.size();
    const auto count =
        static_cast<int>(std::min(member.uncompressed_size - done, ZPOS64_T{kChunkBytes}));
    contents.resize(done + count);
    if (unzReadCurrentFile(archive, &contents[done], count) != count) refuse_damaged();
  }
  check_read(unzCloseCurrentFile(archive));
  return contents;
}

/// The file that minizip sees. It reads `input`, or appends to `output`.
struct MemoryFile {
  Bytes input;
  std::vector<std::byte> output;  // What follows the first `flushed` bytes.
  uint64_t flushed = 0;
  uint64_t position = 0;

  static MemoryFile& of(voidpf stream) { return *static_cast<MemoryFile*>(stream); }

  static uLong read(voidpf, voidpf stream, void* destination, uLong size) {
    MemoryFile& file = of(stream);
    const Bytes rest = file.input.subspan(std::min<uint64_t>(file.position, file.input.size()));
    size = std::min<size_t>(size, rest.size());
    std::copy_n(rest.begin(), size, static_cast<std::byte*>(destination));
    file.position += size;
    return size;
  }

  static uLong write(voidpf, voidpf stream, const void* source, uLong size) {
    MemoryFile& file = of(stream);
    const size_t offset = std::exchange(file.position, file.position + size) - file.flushed;
    file.output.resize(std::max(file.output.size(), offset + size));
    std::copy_n(static_cast<const std::byte*>(source), size, file.output.data() + offset);
    return size;
  }

  static long seek(voidpf, voidpf stream, ZPOS64_T offset, int origin) {
    MemoryFile& file = of(stream);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += file.position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += file.input.size();
    file.position = offset;
    return 0;
  }

  zlib_filefunc64_def callbacks() {
    const auto open = [](voidpf self, const void*, int) { return self; };
    const auto tell = [](voidpf, voidpf stream) -> ZPOS64_T { return of(stream).position; };
    const auto succeed = [](voidpf, voidpf) { return 0; };
    return {open, read, write, tell, seek, succeed, succeed, this};
  }
};

void write_member(zipFile zip, MemoryFile& memory, std::string_view name,
                  std::initializer_list<Bytes> parts) {
  if (name.size() > kMaxNameBytes || name.find('\0') != std::string_view::npos) {
    fail(ErrorKind::InvalidArgument,
         "a name in an archive can neither contain NUL nor be longer than {} bytes; save the "
         "arrays as .safetensors",
         kMaxNameBytes);
  }
  size_t size = 0;
  for (const Bytes part : parts) size += part.size();
  memory.output.reserve(size + kChunkBytes);
  const zip_fileinfo times{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  // Python refuses a whole archive in which a name is wrongly marked as UTF-8.
  const uLong flags = is_utf8(name) ? kUtf8Flag : 0;
  check_written(zipOpenNewFileInZip4_64(zip, std::string(name).c_str(), &times, nullptr, 0, nullptr,
                                        0, nullptr, /*method=*/0, 0, 0, 0, 0, 0, nullptr, 0, 0,
                                        flags,
                                        /*zip64=*/size >= UINT32_MAX));
  for (const Bytes part : parts) {
    for (size_t done = 0; done < part.size(); done += kChunkBytes) {
      check_written(
          zipWriteInFileInZip(zip, &part[done], std::min(part.size() - done, kChunkBytes)));
    }
  }
  check_written(zipCloseFileInZip(zip));
}

}  // namespace

bool is_zip(Bytes file) {
  return as_text(file).starts_with("PK\3\4") || as_text(file).starts_with(kEndRecord);
}

void read_zip(Bytes file, const std::function<void(std::string_view, Bytes)>& visit) {
  // minizip refuses an archive without members.
  if (file.size() == kEndRecordBytes && as_text(file).starts_with(kEndRecord)) return;
  MemoryFile memory{file};
  zlib_filefunc64_def callbacks = memory.callbacks();
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen2_64("", &callbacks), unzClose);
  unz_global_info64 directory{};
  check_read(unzGetGlobalInfo64(archive.get(), &directory));
  std::string buffer(kMaxNameBytes, '\0');
  uint64_t unclaimed_bytes = file.size();  // Members that overlap could exhaust memory.
  uint64_t directory_end = unzGetOffset64(archive.get());
  for (uint64_t i = 0; i < directory.number_entry; ++i) {
    if (i > 0) check_read(unzGoToNextFile(archive.get()));
    unz_file_info64 member{};
    check_read(unzGetCurrentFileInfo64(archive.get(), &member, buffer.data(), buffer.size(),
                                       nullptr, 0, nullptr, 0));
    if (member.compressed_size > unclaimed_bytes) refuse_damaged();
    unclaimed_bytes -= member.compressed_size;
    const std::string_view name(buffer.data(), member.size_filename);
    with_context(fmt::format("member '{}'", name),
                 [&] { visit(name, extract(archive.get(), member, name, file)); });
    directory_end = unzGetOffset64(archive.get()) + kEntryBytes + member.size_filename +
                    member.size_file_extra + member.size_file_comment;
  }
  // minizip trusts the count of members, and one that is too low would lose the others.
  if (as_text(ByteReader(file).at(directory_end).rest()).starts_with("PK\1\2")) refuse_damaged();
}

// minizip seeks back to fill in a member's header, and the file may be a pipe. So each member is
// assembled in memory.
void write_zip(AtomicFile& file, const std::function<void(const AddZipMember&)>& add_members) {
  MemoryFile memory;
  zlib_filefunc64_def callbacks = memory.callbacks();
  std::unique_ptr<void, int (*)(zipFile)> archive(
      zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &callbacks),
      [](zipFile zip) { return zipClose(zip, nullptr); });
  add_members([&](std::string_view name, std::initializer_list<Bytes> parts) {
    write_member(archive.get(), memory, name, parts);
    file.write(memory.output);
    memory.flushed += memory.output.size();
    memory.output.clear();
  });
  check_written(zipClose(archive.release(), nullptr));
  file.write(memory.output);
}

}  // namespace weft::formats
