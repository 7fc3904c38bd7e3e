#include "formats/safetensors.h"

#include <algorithm>
#include <array>

#include "formats/json.h"

namespace weft::formats {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr const char* kMetadataKey = "__metadata__";

using StoredType = std::pair<std::string_view, DType>;

constexpr std::array<StoredType, 13> kStoredTypes{{
    {"BOOL", DType::Bool},
    {"I8", DType::I8},
    {"U8", DType::U8},
    {"I16", DType::I16},
    {"U16", DType::U16},
    {"I32", DType::I32},
    {"U32", DType::U32},
    {"I64", DType::I64},
    {"U64", DType::U64},
    {"F16", DType::F16},
    {"BF16", DType::BF16},
    {"F32", DType::F32},
    {"F64", DType::F64},
}};

/// One array's part of the header.
class HeaderEntry {
 public:
  HeaderEntry(const std::string& name, const Json& fields) : name_(name), fields_(fields) {}

  Array read(Bytes data, const std::shared_ptr<const void>& owner) const {
    const Shape offsets = sizes("data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1]) {
      refuse("data_offsets must be a start and an end");
    }
    if (offsets[1] > std::ssize(data)) {
      refuse(fmt::format(
          "it ends at byte {} of only {}; the file is truncated, so download or save it again",
          offsets[1], data.size()));
    }
    const Bytes bytes = data.subspan(offsets[0], offsets[1] - offsets[0]);
    const DType type = dtype();
    if (type == DType::Bool &&
        std::ranges::any_of(bytes, [](std::byte flag) { return flag > std::byte{1}; })) {
      refuse("a bool is neither 0 nor 1");
    }
    Shape shape = sizes("shape");
    try {
      return Array::borrow(type, std::move(shape), bytes, owner);
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view why, ErrorKind kind = ErrorKind::InvalidFile) const {
    fail(kind, "array '{}': {}", name_, why);
  }

  const Json& field(const char* key) const {
    if (!fields_.contains(key)) refuse(fmt::format("it has no {}", key));
    return fields_[key];
  }

  DType dtype() const {
    const auto* name = field("dtype").get_ptr<const std::string*>();
    if (name == nullptr) refuse("dtype must be a string");
    const auto found = std::ranges::find(kStoredTypes, *name, &StoredType::first);
    if (found == kStoredTypes.end()) {
      refuse(fmt::format("the type '{}' is not supported", *name), ErrorKind::Unsupported);
    }
    return found->second;
  }

  Shape sizes(const char* key) const {
    const Json& list = field(key);
    const auto is_size = [](const Json& item) {
      return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
    };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_size)) {
      refuse(fmt::format("{} must be a list of sizes", key));
    }
    if (list.size() > kMaxStoredAxes) {
      refuse(fmt::format("{} lists more than {} sizes", key, kMaxStoredAxes));
    }
    return list.get<Shape>();
  }

  const std::string& name_;
  const Json& fields_;
};

Metadata read_metadata(const Json& fields) {
  if (fields.is_null()) return {};
  if (!fields.is_object() || !std::all_of(fields.begin(), fields.end(),
                                          [](const Json& value) { return value.is_string(); })) {
    fail(ErrorKind::InvalidFile, "the metadata must map strings to strings");
  }
  return fields.get<Metadata>();
}

using NamedArray = NamedArrays::value_type;

/// The arrays in the order of `key`, and then of their names.
template <typename Key>
std::vector<const NamedArray*> ordered_by(const NamedArrays& arrays, Key key) {
  std::vector<const NamedArray*> order;
  for (const NamedArray& entry : arrays) order.push_back(&entry);
  std::ranges::stable_sort(order, {}, [&](const NamedArray* entry) { return key(entry->second); });
  return order;
}

/// Each byte must belong to exactly one array. That also finds a name that was given twice.
void check_coverage(const NamedArrays& arrays, Bytes data) {
  const auto range = [&](const Array& array) {
    return std::pair(array.bytes().data() - data.data(), std::ssize(array.bytes()));
  };
  int64_t end = 0;
  for (const NamedArray* entry : ordered_by(arrays, range)) {
    const auto [start, length] = range(entry->second);
    if (start != end) {
      fail(ErrorKind::InvalidFile,
           "array '{}': it starts at byte {}, but those before it end at {}", entry->first, start,
           end);
    }
    end += length;
  }
  if (end != std::ssize(data)) {
    fail(ErrorKind::InvalidFile, "the last {} byte(s) belong to no array", std::ssize(data) - end);
  }
}

std::string header_text(const Json& header) {
  try {
    std::string text = header.dump();
    text.append(-text.size() % kLengthBytes, ' ');  // Aligns the data.
    if (text.size() > kLongestHeader) {
      fail(ErrorKind::InvalidArgument, "the names and metadata take more than {} bytes",
           kLongestHeader);
    }
    return text;
  } catch (const Json::type_error&) {
    fail(ErrorKind::InvalidArgument, "names and metadata must be valid UTF-8");
  }
}

}  // namespace

bool is_safetensors(Bytes file) {
  return file.size() > kLengthBytes && as_text(file)[kLengthBytes] == '{' &&
         ByteReader(file).integer(kLengthBytes) <= kLongestHeader;
}

size_t header_end(Bytes head) {
  return is_safetensors(head) ? kLengthBytes + ByteReader(head).integer(kLengthBytes) : 0;
}

Safetensors decode_safetensors(Bytes file, const std::shared_ptr<const void>& owner) {
  if (!is_safetensors(file)) fail(ErrorKind::InvalidFile, "not a .safetensors file");
  ByteReader reader(file);
  const std::string_view text = as_text(reader.take(reader.integer(kLengthBytes)));
  const Json header = parse_object(text, "the header");
  Safetensors contents;
  for (const auto& [name, fields] : header.get_ref<const Json::object_t&>()) {
    if (name == kMetadataKey) {
      contents.metadata = read_metadata(fields);
    } else {
      contents.arrays.emplace(name, HeaderEntry(name, fields).read(reader.rest(), owner));
    }
  }
  check_coverage(contents.arrays, reader.rest());
  return contents;
}

void write_safetensors(AtomicFile& file, const NamedArrays& arrays, const Metadata& metadata) {
  if (arrays.contains(kMetadataKey)) {
    fail(ErrorKind::InvalidArgument, "an array cannot be named {}", kMetadataKey);
  }
  // With the widest types first, every array is aligned.
  const auto order = ordered_by(
      arrays, [](const Array& array) { return -static_cast<int>(size_of(array.dtype())); });
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  size_t start = 0;
  for (const NamedArray* entry : order) {
    const auto& [name, array] = *entry;
    const auto type = std::ranges::find(kStoredTypes, array.dtype(), &StoredType::second);
    ensure(type != kStoredTypes.end(), "a type has no name in .safetensors");
    if (array.shape().size() > kMaxStoredAxes) {
      fail(ErrorKind::Unsupported, "array '{}': it has more than {} axes", name, kMaxStoredAxes);
    }
    const size_t end = start + array.bytes().size();
    header[name] = {
        {"dtype", type->first}, {"shape", array.shape()}, {"data_offsets", {start, end}}};
    start = end;
  }
  const std::string text = header_text(header);
  std::string length;
  append_integer(length, text.size(), kLengthBytes);
  file.write(as_bytes(length + text));
  for (const NamedArray* entry : order) file.write(entry->second.bytes());
}

}  // namespace weft::formats
