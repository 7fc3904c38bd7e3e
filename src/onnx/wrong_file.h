// Recognises the files that people take for ONNX, to say what they are and what to do about it.
#pragma once

#include <cstddef>
#include <span>

namespace weft::onnx {

/// Throws if `bytes` are empty, a placeholder, or begin as another format does. Raw weights could
/// begin that way too, so this is only for what should be protobuf.
void check_not_other_format(std::span<const std::byte> bytes);

}  // namespace weft::onnx
