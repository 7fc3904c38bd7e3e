#include "formats/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/array.h"
#include "base/math.h"
#include "base/text.h"

namespace weft::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kDataAlignment = 64;
constexpr size_t kLongestTypeShown = 16;

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::Bool},
    {"i1", DType::I8},
    {"u1", DType::U8},
    {"i2", DType::I16},
    {"u2", DType::U16},
    {"i4", DType::I32},
    {"u4", DType::U32},
    {"i8", DType::I64},
    {"u8", DType::U64},
    {"f2", DType::F16},
    {"f4", DType::F32},
    {"f8", DType::F64},
});

struct Header {
  DType dtype = DType::F32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

/// Parses the Python literal `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    sequence("{", "}", [&] {
      const std::string_view key = quoted();
      require(accept(":"));
      if (key == "descr") {
        if (accept("[")) {
          fail(ErrorKind::Unsupported, "structured arrays are not supported; save each field");
        }
        descr = quoted();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        require(*fortran_order || accept("False"));
      } else {
        require(key == "shape");
        shape = extents();
      }
    });
    require(descr.has_value() && fortran_order.has_value() && shape.has_value());
    return {parse_type(*descr), descr->starts_with('>'), *fortran_order, *shape};
  }

 private:
  static void require(bool holds) {
    if (holds) return;
    fail(ErrorKind::InvalidFile, "the .npy header is malformed; save it again with numpy.save");
  }

  static DType parse_type(std::string_view descr) {
    const bool has_order = descr.find_first_of("<>|=") == 0;
    const auto type = std::ranges::find(kTypeCodes, descr.substr(has_order), &TypeCode::code);
    if (type == kTypeCodes.end()) {
      fail(ErrorKind::Unsupported,
           "the NumPy type '{}' is not supported; use a boolean, integer or float array",
           descr.substr(0, kLongestTypeShown));
    }
    return type->dtype;
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  /// Items between brackets, separated by commas, perhaps with one after the last.
  template <typename ParseItem>
  void sequence(std::string_view open, std::string_view close, ParseItem parse_item) {
    require(accept(open));
    bool separated = true;
    while (!accept(close)) {
      require(separated);
      parse_item();
      separated = accept(",");
    }
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : '"';
    require(quote == '\'' || accept("\""));
    const size_t end = rest_.find(quote);
    require(end != std::string_view::npos);
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape extents() {
    Shape shape;
    sequence("(", ")", [&] {
      int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      require(error == std::errc() && extent >= 0 && shape.size() < kMaxStoredAxes);
      rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
      accept("L");  // Python 2 marked long integers.
      shape.push_back(extent);
    });
    return shape;
  }

  std::string_view rest_;
};

std::vector<std::byte> from_fortran_order(Bytes source, const Shape& shape, size_t width) {
  std::vector<std::byte> result(source.size());
  for (size_t element = 0; element < source.size() / width; ++element) {
    size_t rest = element;  // The first coordinate varies fastest.
    size_t position = 0;
    for (const int64_t extent : shape) {
      const auto radix = static_cast<size_t>(extent);
      position = position * radix + rest % radix;
      rest /= radix;
    }
    std::ranges::copy(source.subspan(element * width, width), &result[position * width]);
  }
  return result;
}

}  // namespace

bool is_npy(Bytes file) { return as_text(file).starts_with(kMagic); }

Array decode_npy(Bytes file) {
  if (!is_npy(file)) fail(ErrorKind::InvalidFile, "not a .npy array; save arrays with NumPy");
  ByteReader reader = ByteReader(file).at(kMagic.size());
  const uint64_t major = reader.integer(1);
  const uint64_t minor = reader.integer(1);
  if (major < 1 || major > 3) {
    fail(ErrorKind::Unsupported, "version {}.{} of the .npy format is not supported", major, minor);
  }
  const uint64_t header_size = reader.integer(major == 1 ? 2 : 4);
  const Header header = HeaderParser(as_text(reader.take(header_size))).parse();

  const Bytes data = reader.rest();
  const std::optional<size_t> expected = byte_count(header.dtype, header.shape);
  if (!expected) fail(ErrorKind::InvalidFile, "the shape {} is too large", list_of(header.shape));
  if (*expected != data.size()) {
    fail(ErrorKind::InvalidFile,
         "a {} array of shape {} takes {} bytes, but the file holds {}; download or save it again",
         name_of(header.dtype), list_of(header.shape), *expected, data.size());
  }
  const size_t width = size_of(header.dtype);
  std::vector<std::byte> bytes = header.fortran_order
                                     ? from_fortran_order(data, header.shape, width)
                                     : std::vector(data.begin(), data.end());
  if (header.big_endian) {
    for (size_t i = 0; i < bytes.size(); i += width) {
      std::ranges::reverse(std::span(bytes).subspan(i, width));
    }
  }
  if (header.dtype == DType::Bool) {  // NumPy takes any byte but zero as true.
    for (std::byte& value : bytes) value = static_cast<std::byte>(value != std::byte{0});
  }
  return {header.dtype, header.shape, std::move(bytes)};
}

EncodedNpy encode_npy(const Array& array) {
  if (array.dtype() == DType::BF16) return encode_npy(array.astype(DType::F32));
  if (array.shape().size() > kMaxStoredAxes) {
    fail(ErrorKind::Unsupported, "NumPy cannot hold an array of {} axes", array.shape().size());
  }
  std::string dictionary = fmt::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
      size_of(array.dtype()) == 1 ? '|' : '<',
      std::ranges::find(kTypeCodes, array.dtype(), &TypeCode::dtype)->code,
      join(array.shape(), " ", [](int64_t extent) { return std::to_string(extent) + ","; }));

  std::string header(kMagic);
  append_integer(header, 1, 2);  // Version 1.0.
  const auto unpadded = static_cast<int64_t>(header.size() + 2 + dictionary.size() + 1);
  dictionary.append(static_cast<size_t>(round_up(unpadded, kDataAlignment) - unpadded), ' ');
  dictionary.push_back('\n');
  append_integer(header, dictionary.size(), 2);
  return {header + dictionary, array};
}

}  // namespace weft::formats
