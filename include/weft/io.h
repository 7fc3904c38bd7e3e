/// Arrays and pictures in files. A file's format is told from its content, never from its name.
/// Every error names the file.
#pragma once

#include <weft/array.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

enum class FileFormat {
  Npy,          ///< One NumPy array.
  Npz,          ///< An archive of named NumPy arrays.
  TensorProto,  ///< One ONNX tensor, as in a `.pb` file.
  Png,
  Jpeg,
  Safetensors,  ///< Named arrays, and metadata; or the index of several such files.
};

/// Throws InvalidFile if the file is none of these.
FileFormat detect_format(const std::string& path);

/// Reads a .npy, .npz, .pb or .safetensors file. The array of a .npy file has the empty name.
/// The index of sharded safetensors, such as model.safetensors.index.json, gives the arrays of all
/// its shards. The arrays do not depend on the files afterwards.
NamedArrays load_arrays(const std::string& path);

/// The same, for a file that holds exactly one array.
Array load_array(const std::string& path);

/// Writes a .npy file. On any error, a file that was at `path` stays as it was.
/// NumPy has no bfloat16, so that is written as float32, which holds its values exactly.
void save_npy(const std::string& path, const Array& array);

/// Writes an uncompressed .npz file, in the same manner.
void save_npz(const std::string& path, const NamedArrays& arrays);

using Metadata = std::map<std::string, std::string>;

/// Writes a .safetensors file, in the same manner. Every type stays as it is.
void save_safetensors(const std::string& path, const NamedArrays& arrays,
                      const Metadata& metadata = {});

/// The metadata of a .safetensors file.
Metadata load_metadata(const std::string& path);

struct ImageOptions {
  /// 1 for grey, 3 for RGB or 4 for RGBA, whatever the file holds.
  int channels = 3;
  /// The size of the result. Zero keeps the picture's own, as scaled by `shorter_side`.
  int64_t height = 0;
  int64_t width = 0;
  /// If not zero, the picture is scaled until its shorter side has this length, and the result is
  /// cut from its centre. Otherwise it is stretched to fit.
  int64_t shorter_side = 0;
  /// A pixel, from 0 to 255 at any bit depth, becomes `(pixel * scale - mean) / stddev`.
  float scale = 1.0F / 255;
  std::vector<float> mean = {0};  ///< One value, or one for each channel; `stddev` likewise.
  std::vector<float> stddev = {1};
  /// Whether the shape is [height, width, channels] rather than [channels, height, width].
  bool channels_last = false;
  /// With 1 or 3 channels, a picture that has transparent pixels is laid over this colour: one grey
  /// level, or red, green and blue, from 0 to 255. If it is empty, white is taken.
  std::vector<float> background;
  /// Called when a picture is laid over the background. If unset, the warning goes to standard
  /// error, unless `background` was given.
  std::function<void(std::string_view)> on_warning;
};

/// Reads a PNG or JPEG picture as float32, turned upright by its EXIF orientation. Resizing is
/// bilinear and antialiased.
Array load_image(const std::string& path, const ImageOptions& options = {});

}  // namespace weft
