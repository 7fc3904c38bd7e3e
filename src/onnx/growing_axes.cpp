#include "onnx/growing_axes.h"

#include <algorithm>

namespace weft::onnx {

AxisPlaces growing_axes(const std::vector<ValueInfo>& inputs, const std::vector<Shape>& shapes,
                        std::span<const ir::Donation> carried) {
  const auto for_each_dynamic = [&](bool of_carried, const auto& visit) {
    for (size_t input = 0; input < shapes.size(); ++input) {
      const auto index = static_cast<int64_t>(input);
      if ((std::ranges::count(carried, index, &ir::Donation::input) > 0) != of_carried) continue;
      for (size_t i = 0; i < shapes[input].size(); ++i) {
        const Axis axis = inputs[input].axes ? inputs[input].axes->at(i) : Axis{};
        if (!axis.size) visit(std::pair(input, i), axis.name, shapes[input][i]);
      }
    }
  };
  std::set<std::string> given_names;
  std::set<int64_t> added{1};
  for_each_dynamic(false, [&](auto /*place*/, const std::string& name, int64_t size) {
    if (!name.empty()) given_names.insert(name);
    added.insert(size);
  });
  AxisPlaces growing;
  std::set<std::string> shared_names;
  std::set<int64_t> totals;
  for_each_dynamic(true, [&](auto place, const std::string& name, int64_t size) {
    if (given_names.contains(name)) {
      shared_names.insert(name);
    } else if (size > 1) {
      growing.insert(place);
      for (const int64_t count : added) totals.insert(size + count);
    }
  });
  for_each_dynamic(false, [&](auto place, const std::string& name, int64_t size) {
    if (totals.contains(size) && !shared_names.contains(name)) growing.insert(place);
  });
  return growing;
}

}  // namespace weft::onnx
