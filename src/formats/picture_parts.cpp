// Walks a JPEG's markers and a PNG's chunks for what stb_image ignores: EXIF data and damage.
#define ZLIB_CONST  // As in zip.cpp, which may share a translation unit with this file.
#include <zlib.h>

#include "formats/picture.h"

namespace weft::formats {
namespace {

using namespace std::string_view_literals;

constexpr int kUpright = 1;

struct JpegParts {
  Bytes exif;
  Bytes scans;  // From the first scan to the end of the file.
};

JpegParts parts_of_jpeg(Bytes file) {
  constexpr uint64_t kApp1 = 0xe1;
  constexpr uint64_t kStartOfScan = 0xda;
  constexpr std::string_view kLead = "Exif\0\0"sv;
  JpegParts parts;
  ByteReader reader = ByteReader(file, std::endian::big).at(2);
  while (true) {
    reader.skip(as_text(reader.rest()).find('\xff'));  // Some writers leave stray bytes.
    reader.skip(as_text(reader.rest()).find_first_not_of('\xff'));
    const uint64_t marker = reader.integer(1);
    if (marker == kStartOfScan) return {parts.exif, reader.rest()};
    const Bytes segment = reader.take(reader.integer(2) - 2);
    if (marker == kApp1 && parts.exif.empty() && as_text(segment).starts_with(kLead)) {
      parts.exif = segment.subspan(kLead.size());
    }
  }
}

struct PngChunk {
  std::string_view type;
  Bytes data;
  Bytes checked;  // The type and the data, which the CRC covers.
  uint64_t crc;

  bool is_critical() const { return (type[0] & 0x20) == 0; }
};

template <typename Visit>
void for_each_chunk(Bytes file, Visit visit) {
  constexpr size_t kTypeSize = 4;
  ByteReader reader = ByteReader(file, std::endian::big).at(8);
  while (true) {
    const Bytes checked = reader.take(reader.integer(4) + kTypeSize);
    const std::string_view type = as_text(checked.first(kTypeSize));
    if (type == "IEND") return;
    visit(PngChunk{type, checked.subspan(kTypeSize), checked, reader.integer(4)});
  }
}

Bytes exif_of_png(Bytes file) {
  Bytes exif;
  for_each_chunk(file, [&](const PngChunk& chunk) {
    if (chunk.type == "eXIf") exif = chunk.data;
  });
  return exif;
}

/// EXIF data is laid out as a TIFF file; the orientation is a tag in its first directory.
int orientation_in(Bytes exif) {
  constexpr uint64_t kOrientationTag = 0x0112;
  if (exif.empty()) return kUpright;
  const ByteReader start(exif,
                         as_text(exif).starts_with("MM") ? std::endian::big : std::endian::little);
  ByteReader entry = start.at(start.at(4).integer(4));
  for (uint64_t left = entry.integer(2); left > 0; --left, entry.skip(12)) {
    if (entry.at(0).integer(2) != kOrientationTag) continue;
    const auto orientation = static_cast<int>(entry.at(8).integer(2));
    return orientation >= 1 && orientation <= 8 ? orientation : kUpright;
  }
  return kUpright;
}

}  // namespace

void check_complete(Bytes file) {
  if (is_png(file)) {
    for_each_chunk(file, [](const PngChunk& chunk) {
      const auto* checked = reinterpret_cast<const Bytef*>(chunk.checked.data());
      if (chunk.is_critical() && crc32_z(0, checked, chunk.checked.size()) != chunk.crc)
        refuse_damaged();
    });
  } else {
    constexpr std::string_view kEndOfImage = "\xff\xd9";
    if (as_text(parts_of_jpeg(file).scans).find(kEndOfImage) == std::string::npos) refuse_damaged();
  }
}

int exif_orientation(Bytes file) {
  try {
    return orientation_in(is_png(file) ? exif_of_png(file) : parts_of_jpeg(file).exif);
  } catch (const Error&) {
    return kUpright;  // Damaged metadata is common, and viewers show such pictures as stored.
  }
}

}  // namespace weft::formats
