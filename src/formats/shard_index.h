// The index of sharded safetensors: JSON whose "weight_map" gives the file of each array.
#pragma once

#include <weft/io.h>

#include "formats/bytes.h"

namespace weft::formats {

/// Whether `head` is the start of a JSON object.
bool may_be_shard_index(Bytes head);

struct ShardIndex {
  /// The names of the arrays in each shard, keyed by the shard's path within the index's folder.
  std::map<std::string, std::vector<std::string>> shards;
  /// Values other than strings are given as JSON.
  Metadata metadata;
};

ShardIndex decode_shard_index(Bytes file);

}  // namespace weft::formats
