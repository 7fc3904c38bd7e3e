// Loads a PNG or JPEG picture as a model's input.
#pragma once

#include <weft/model.h>

#include <string>

#include "commands.h"

namespace weft::cli {

/// A picture with the layout, channels, size and type that `input` declares.
Array read_picture(const std::string& path, const ValueInfo& input, const PictureFlags& flags);

}  // namespace weft::cli
