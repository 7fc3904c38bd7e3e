#include "api/formats/picture.h"

namespace weft::formats {
namespace {

using namespace std::string_view_literals;

constexpr int kUpright = 1;

Bytes exif_of_jpeg(Bytes file) {
  constexpr uint64_t kApp1 = 0xffe1;
  constexpr uint64_t kStartOfScan = 0xffda;
  constexpr std::string_view kLead = "Exif\0\0"sv;
  ByteReader reader = ByteReader(file, std::endian::big).at(2);
  while (true) {
    while (as_text(reader.rest()).starts_with("\xff\xff")) reader.skip(1);  // Padding.
    const uint64_t marker = reader.integer(2);
    if (marker == kStartOfScan) return {};
    const Bytes segment = reader.take(reader.integer(2) - 2);
    if (marker == kApp1 && as_text(segment).starts_with(kLead)) {
      return segment.subspan(kLead.size());
    }
  }
}

Bytes exif_of_png(Bytes file) {
  for (ByteReader reader = ByteReader(file, std::endian::big).at(8); !reader.at_end();) {
    const uint64_t size = reader.integer(4);
    const std::string_view type = as_text(reader.take(4));
    const Bytes chunk = reader.take(size);
    if (type == "eXIf") return chunk;
    reader.skip(4);  // Checksum.
  }
  return {};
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

int exif_orientation(Bytes file) {
  try {
    return orientation_in(is_png(file) ? exif_of_png(file) : exif_of_jpeg(file));
  } catch (const Error&) {
    return kUpright;  // Damaged metadata is common, and viewers show such pictures as stored.
  }
}

}  // namespace weft::formats
