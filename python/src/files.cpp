#include <nanobind/stl/variant.h>

#include "bindings.h"

namespace weft::python {
namespace {

using PerChannel = std::variant<float, std::vector<float>>;

std::vector<float> to_list(const PerChannel& values) {
  const float* single = std::get_if<float>(&values);
  return single != nullptr ? std::vector{*single} : std::get<1>(values);
}

NumpyArrays load_named(const PathLike& path) {
  const std::string file = to_path(path);
  const NamedArrays arrays = without_gil([&] { return load_arrays(file); });
  if (detect_format(file) != FileFormat::Safetensors) {
    return NumpyArrays(to_numpy(arrays, Elements::Copied));
  }
  nb::dict views;
  for (const auto& [name, array] : arrays) views[nb::cast(name)] = to_read_only_numpy(array);
  return NumpyArrays(views);
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def(
      "detect_format",
      [](const PathLike& path) {
        constexpr const char* kNames[] = {"npy", "npz", "pb", "png", "jpeg", "safetensors"};
        return kNames[static_cast<int>(detect_format(to_path(path)))];
      },
      "path"_a, "'npy', 'npz', 'pb', 'png', 'jpeg' or 'safetensors', by the file's content.");
  module.def(
      "load_arrays", load_named, "path"_a,
      "Reads a .safetensors, .npz, .npy or .pb file.\n\n"
      "The index of sharded safetensors gives the arrays of all its shards. Those of safetensors\n"
      "are read-only. No array depends on its file afterwards.");
  module.def(
      "load_array",
      [](const PathLike& path) {
        const Array array = without_gil([file = to_path(path)] { return load_array(file); });
        return NumpyArray(to_numpy(array, Elements::Copied));
      },
      "path"_a, "Reads a file that holds exactly one array.");
  module.def(
      "load_metadata", [](const PathLike& path) { return load_metadata(to_path(path)); }, "path"_a,
      "The metadata of a .safetensors file.");

  module.def(
      "save_npy",
      [](const PathLike& path, const ArrayLike& array) {
        without_gil([file = to_path(path), saved = to_array(array, Elements::Shared)] {
          save_npy(file, saved);
        });
      },
      "path"_a, "array"_a, "On any error, a file that was at `path` stays as it was.");
  module.def(
      "save_npz",
      [](const PathLike& path, const ArraysLike& arrays) {
        without_gil([file = to_path(path), saved = to_arrays(arrays, Elements::Shared)] {
          save_npz(file, saved);
        });
      },
      "path"_a, "arrays"_a, "On any error, a file that was at `path` stays as it was.");
  module.def(
      "save_safetensors",
      [](const PathLike& path, const ArraysLike& arrays, const std::optional<Metadata>& metadata) {
        without_gil([&, file = to_path(path), saved = to_arrays(arrays, Elements::Shared)] {
          save_safetensors(file, saved, metadata.value_or(Metadata()));
        });
      },
      "path"_a, "arrays"_a, "metadata"_a = nb::none(),
      "On any error, a file that was at `path` stays as it was.");

  module.def(
      "load_image",
      [](const PathLike& path, int channels, int64_t height, int64_t width, int64_t shorter_side,
         float scale, const PerChannel& mean, const PerChannel& stddev, bool channels_last,
         const std::optional<PerChannel>& background) {
        const Array image = without_gil([&, file = to_path(path)] {
          return load_image(
              file, {channels, height, width, shorter_side, scale, to_list(mean), to_list(stddev),
                     channels_last, background ? to_list(*background) : std::vector<float>(),
                     background ? nullptr : queue_warning});
        });
        return NumpyArray(to_numpy(image, Elements::Shared));
      },
      "path"_a, nb::kw_only(), "channels"_a = 3, "height"_a = 0, "width"_a = 0,
      "shorter_side"_a = 0, "scale"_a = 1.0 / 255, "mean"_a = 0.0, "std"_a = 1.0,
      "channels_last"_a = false, "background"_a = nb::none(),
      "Reads a PNG or JPEG picture as float32: a pixel becomes `(pixel * scale - mean) / std`.\n\n"
      "With `shorter_side` it is scaled to that, and cut from its centre to `height` and `width`.\n"
      "Otherwise it is stretched to them. Zero keeps the picture's own size.\n\n"
      "Unless it keeps 4 channels, a picture with transparent pixels is laid over `background`: a "
      "grey\n"
      "level, or red, green and blue, from 0 to 255. Without one it is laid over white, with a "
      "warning.");
}

}  // namespace weft::python
