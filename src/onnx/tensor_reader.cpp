#include "onnx/tensor_reader.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/array.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"
#include "onnx/narrow_type.h"
#include "onnx/wire.h"

namespace weft::onnx {
namespace {

// In the order of TensorProto.DataType. The narrow types follow.
constexpr auto kElementTypes = std::to_array<std::optional<DType>>(
    {std::nullopt, DType::F32, DType::U8, DType::I8, DType::U16, DType::I16, DType::I32, DType::I64,
     std::nullopt, DType::Bool, DType::F16, DType::F64, DType::U32, DType::U64, std::nullopt,
     std::nullopt, DType::BF16});

struct Fields {
  std::string_view name;
  int64_t type = 0;
  Shape shape;
  std::optional<std::string_view> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;  // Also the bits of 16-bit floats.
  bool is_external = false;
  std::map<std::string_view, std::string_view> external;
};

Fields read_fields(wire::Message message) {
  using wire::append, wire::bytes, wire::fixed32, wire::fixed64, wire::text, wire::varint;
  Fields fields;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1):
      case bytes(1): append(message, fields.shape); break;
      case varint(2): fields.type = message.get_int64(); break;
      case fixed32(4):
      case bytes(4): append(message, fields.floats); break;
      case varint(5):
      case bytes(5):
      case varint(7):
      case bytes(7):
      case varint(11):
      case bytes(11): append(message, fields.integers); break;
      case bytes(8): fields.name = text(message); break;
      case bytes(9): fields.raw = text(message); break;
      case fixed64(10):
      case bytes(10): append(message, fields.doubles); break;
      case bytes(13): fields.external.insert(wire::read_entry(message.get_message())); break;
      case varint(14): fields.is_external = message.get_int64() == 1; break;
      default: message.skip();
    }
  }
  return fields;
}

size_t checked_bytes(DType dtype, const Shape& shape) {
  if (const std::optional<size_t> count = byte_count(dtype, shape)) return *count;
  fail(ErrorKind::InvalidFile, "{} is not a valid shape", list_of(shape));
}

void check_length(DType dtype, const Shape& shape, size_t length) {
  if (const size_t expected = checked_bytes(dtype, shape); length != expected) {
    fail(ErrorKind::InvalidFile, "{}{} takes {} bytes, but its data has {}; export the model again",
         name_of(dtype), list_of(shape), expected, length);
  }
}

Array external_array(DType dtype, const Fields& fields, const ExternalReader& read) {
  const auto number = [&](std::string_view key, auto value) {
    const auto found = fields.external.find(key);
    if (found == fields.external.end()) return value;
    const std::string_view text = found->second;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      fail(ErrorKind::InvalidFile, "the {} of its external data, '{}', is not a byte count", key,
           text);
    }
    return value;
  };
  const auto location = fields.external.find("location");
  if (location == fields.external.end())
    fail(ErrorKind::InvalidFile, "its external data has no location");
  if (!read) {
    fail(ErrorKind::InvalidFile,
         "its data is in '{}', but a model read from memory has no folder; load it by its path",
         location->second);
  }
  check_location(location->second);
  const ExternalTensor tensor{location->second, dtype, fields.shape, number("offset", uint64_t{0}),
                              number("length", checked_bytes(dtype, fields.shape))};
  check_length(dtype, fields.shape, tensor.length);
  return read(tensor);
}

Array typed_array(DType dtype, const Fields& fields) {
  std::vector<std::byte> bytes;
  const auto append = [&](std::span<const std::byte> more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
  };
  if (dtype == DType::F32) {
    append(std::as_bytes(std::span(fields.floats)));
  } else if (dtype == DType::F64) {
    append(std::as_bytes(std::span(fields.doubles)));
  } else {
    for (const int64_t value : fields.integers) {
      append(std::as_bytes(std::span(&value, 1)).first(size_of(dtype)));
    }
  }
  check_length(dtype, fields.shape, bytes.size());
  return {dtype, fields.shape, std::move(bytes)};
}

/// The typed field has an entry for each 6-bit element, but one for each byte of the other types.
std::vector<int64_t> pack_into_bytes(const std::vector<int64_t>& patterns, const NarrowType& type) {
  std::vector<int64_t> bytes(type.bytes_for(std::ssize(patterns)));
  for (size_t bit = 0; bit < patterns.size() * type.bits; ++bit) {
    bytes[bit / 8] |= (patterns[bit / type.bits] >> (bit % type.bits) & 1) << (bit % 8);
  }
  return bytes;
}

}  // namespace

std::optional<DType> proto::to_dtype(int64_t type) {
  return type >= 0 && type < std::ssize(kElementTypes) ? kElementTypes.at(type) : std::nullopt;
}

std::string proto::type_name(int64_t type) {
  if (const auto dtype = to_dtype(type)) return std::string(name_of(*dtype));
  if (const NarrowType* narrow = find_narrow_type(type)) return std::string(narrow->name);
  switch (type) {
    case 0: return "undefined";
    case 8: return "string";
    case 14: return "complex64";
    case 15: return "complex128";
    default: return fmt::format("#{}", type);
  }
}

int64_t proto::type_number(DType dtype) {
  return std::ranges::find(kElementTypes, std::optional(dtype)) - kElementTypes.begin();
}

proto::Tensor read_tensor(std::string_view bytes, const ModelFile& file) {
  Fields fields = read_fields({bytes.data(), bytes.size()});
  proto::Tensor tensor{.name = fields.name, .type = fields.type, .shape = fields.shape};
  const NarrowType* narrow = find_narrow_type(fields.type);
  const std::optional<DType> dtype = narrow ? DType::U8 : proto::to_dtype(fields.type);
  if (!dtype) return tensor;
  try {
    check_axis_count(fields.shape.size());
    if (narrow) {
      fields.shape = {
          narrow->bytes_for(static_cast<int64_t>(checked_bytes(DType::U8, tensor.shape)))};
      if (8 % narrow->bits != 0) fields.integers = pack_into_bytes(fields.integers, *narrow);
    }
    if (fields.is_external) {
      tensor.array = external_array(*dtype, fields, file.read_external);
    } else if (fields.raw) {
      check_length(*dtype, fields.shape, fields.raw->size());
      tensor.array =
          file.contents.array(*dtype, fields.shape, std::as_bytes(std::span(*fields.raw)));
    } else {
      tensor.array = typed_array(*dtype, fields);
    }
  } catch (const Error& error) {
    throw with_subject(fmt::format("tensor '{}'", fields.name), error);
  }
  return tensor;
}

}  // namespace weft::onnx
