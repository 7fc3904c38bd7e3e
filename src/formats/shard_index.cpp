#include "formats/shard_index.h"

#include "formats/json.h"

namespace weft::formats {

bool may_be_shard_index(Bytes head) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string_view text = as_text(head);
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const size_t first = text.find_first_not_of(" \t\r\n");
  return first != text.npos && text[first] == '{';
}

ShardIndex decode_shard_index(Bytes file) {
  const Json index = parse_object(as_text(file), "the index");
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object()) {
    fail(ErrorKind::InvalidFile,
         "this is JSON without a weight_map, and so no index of .safetensors shards");
  }
  ShardIndex decoded;
  for (const auto& [name, shard] : places->get_ref<const Json::object_t&>()) {
    if (!shard.is_string()) {
      fail(ErrorKind::InvalidFile, "array '{}': its shard must be the name of a file", name);
    }
    decoded.shards[shard.get<std::string>()].push_back(name);
  }
  if (const auto fields = index.find("metadata"); fields != index.end() && fields->is_object()) {
    for (const auto& [key, value] : fields->get_ref<const Json::object_t&>()) {
      decoded.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return decoded;
}

}  // namespace weft::formats
