#include "formats/gguf.h"

#include <algorithm>
#include <array>

#include "base/limits.h"
#include "base/placeholder.h"

namespace weft::formats {
namespace {

constexpr uint64_t kLongestGgufHeader = 256 << 20;
/// Of all the metadata together. The largest vocabularies take about a million.
constexpr uint64_t kMaxValues = 1 << 23;
constexpr uint64_t kMaxTensors = 1 << 18;

/// By ggml's numbers. Those of withdrawn types are empty.
constexpr auto kTensorTypes = std::to_array<std::string_view>(
    {"f32",     "f16",   "q4_0",   "q4_1",  "",      "",       "q5_0", "q5_1",    "q8_0",
     "q8_1",    "q2_k",  "q3_k",   "q4_k",  "q5_k",  "q6_k",   "q8_k", "iq2_xxs", "iq2_xs",
     "iq3_xxs", "iq1_s", "iq4_nl", "iq3_s", "iq2_s", "iq4_xs", "i8",   "i16",     "i32",
     "i64",     "f64",   "iq1_m",  "bf16",  "",      "",       "",     "tq1_0",   "tq2_0",
     "",        "",      "",       "mxfp4", "nvfp4", "q1_0"});

enum class ValueType : uint8_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  List,
  U64,
  I64,
  F64
};

struct HeadTooShort {};

class GgufReader {
 public:
  GgufReader(Bytes head, uint64_t size) : head_(head), reader_(head), size_(size) {}

  Gguf read() {
    if (as_text(take(4)) != "GGUF") fail(ErrorKind::InvalidFile, "not a GGUF file");
    const uint64_t version = integer(4);
    if (version % 256 == 0) fail(ErrorKind::Unsupported, "big-endian GGUF is not supported");
    if (version != 2 && version != 3) {
      fail(ErrorKind::Unsupported, "GGUF version {} is not supported, only 2 and 3", version);
    }
    const uint64_t tensors = integer(8);
    if (tensors > kMaxTensors) refuse_damaged();
    Gguf gguf{Json::object()};
    for (uint64_t left = count(); left > 0; --left) {
      const std::string key = text();
      if (!gguf.metadata.emplace(key, value(integer(4), 0)).second) {
        fail(ErrorKind::InvalidFile, "the key '{}' is given twice", key);
      }
    }
    for (uint64_t i = 0; i < tensors; ++i) gguf.tensors.push_back(tensor());
    place_tensors(gguf);
    return gguf;
  }

 private:
  uint64_t position() const { return head_.size() - reader_.rest().size(); }

  Bytes take(uint64_t bytes) {
    if (bytes > std::min(size_, kLongestGgufHeader) - position()) refuse_damaged();
    if (bytes > reader_.rest().size()) throw HeadTooShort{};
    return reader_.take(bytes);
  }

  uint64_t integer(size_t width) { return ByteReader(take(width)).integer(width); }
  std::string text() { return std::string(as_text(take(integer(8)))); }

  uint64_t count() {
    const uint64_t values = integer(8);
    if (values > values_left_) refuse_damaged();
    values_left_ -= values;
    return values;
  }

  Json value(uint64_t type, int depth) {
    if (type > static_cast<uint64_t>(ValueType::F64) || depth > 4) refuse_damaged();
    switch (static_cast<ValueType>(type)) {
      case ValueType::U8: return integer(1);
      case ValueType::I8: return static_cast<int8_t>(integer(1));
      case ValueType::U16: return integer(2);
      case ValueType::I16: return static_cast<int16_t>(integer(2));
      case ValueType::U32: return integer(4);
      case ValueType::I32: return static_cast<int32_t>(integer(4));
      case ValueType::U64: return integer(8);
      case ValueType::I64: return static_cast<int64_t>(integer(8));
      case ValueType::F32: return std::bit_cast<float>(static_cast<uint32_t>(integer(4)));
      case ValueType::F64: return std::bit_cast<double>(integer(8));
      case ValueType::Bool: return integer(1) != 0;
      case ValueType::String: return text();
      case ValueType::List: break;
    }
    const uint64_t item_type = integer(4);
    Json items = Json::array();
    for (uint64_t left = count(); left > 0; --left) items.push_back(value(item_type, depth + 1));
    return items;
  }

  GgufTensor tensor() {
    constexpr uint64_t kMaxRank = 4;
    GgufTensor tensor{text()};
    const uint64_t rank = integer(4);
    if (rank == 0 || rank > kMaxRank) refuse_damaged();
    uint64_t room = kMaxElements;
    for (uint64_t i = 0; i < rank; ++i) {
      const uint64_t extent = integer(8);
      if (extent == 0 || extent > room) refuse_damaged();
      room /= extent;
      tensor.shape.insert(tensor.shape.begin(), static_cast<int64_t>(extent));
    }
    const uint64_t type = integer(4);
    if (type >= kTensorTypes.size() || kTensorTypes.at(type).empty()) {
      fail(ErrorKind::Unsupported, "tensor '{}': ggml's type {} is not supported", tensor.name,
           type);
    }
    tensor.type = kTensorTypes.at(type);
    tensor.offset = integer(8);
    return tensor;
  }

  /// The file counts offsets from the aligned end of its header.
  void place_tensors(Gguf& gguf) const {
    const Json stated = gguf.metadata.value("general.alignment", Json(32U));
    const uint64_t alignment = stated.is_number_integer() ? stated.get<uint64_t>() : 0;
    if (!std::has_single_bit(alignment) || alignment > kLongestGgufHeader) {
      fail(ErrorKind::InvalidFile, "general.alignment must be a power of two");
    }
    const uint64_t start = (position() + alignment - 1) / alignment * alignment;
    for (GgufTensor& tensor : gguf.tensors) {
      if (start > size_ || tensor.offset > size_ - start) refuse_damaged();
      tensor.offset += start;
    }
  }

  Bytes head_;
  ByteReader reader_;
  uint64_t size_;
  uint64_t values_left_ = kMaxValues;
};

}  // namespace

std::optional<Gguf> decode_gguf(Bytes head, uint64_t size) {
  check_not_placeholder(head, "the file");
  try {
    return GgufReader(head.first(std::min<uint64_t>(head.size(), kLongestGgufHeader)), size).read();
  } catch (const HeadTooShort&) {
    return std::nullopt;
  }
}

}  // namespace weft::formats
