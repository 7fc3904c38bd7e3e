#include "llm/layers.h"

#include "base/error.h"
#include "graph/ops/composites.h"
#include "graph/ops/functions.h"
#include "graph/ops/rearrange.h"

namespace weft::llm {

Value project(const Value& x, const Value& matrix) {
  const Value transposed = ops::swap_axes(matrix, -1, -2);
  if (matrix->rank() > 2) return ops::matmul(x, transposed);
  const int last = x->rank() - 1;
  return ir::reshape(ops::matmul(ops::merge_axes(x, 0, last), transposed),
                     ops::joined(ops::extents(x, 0, last), {matrix->dim(0)}));
}

int64_t width_of(const Value& x) { return x->dim(-1).constant().value(); }

Value split_heads(const Value& x, int64_t size) {
  return ops::split_axis(x, x->rank() - 1, {x->dim(-1) / size, size});
}

Value Layer::with_bias(std::string_view name, const Value& x) const {
  const std::string bias = prefix + std::string(name) + ".bias";
  return weights.has(bias) ? ops::add(x, weights.tensor(bias, {width_of(x)})) : x;
}

Value Layer::linear(std::string_view name, const Value& x, std::optional<int64_t> outputs) const {
  return linears({{name, outputs.value_or(extent(name, 0))}}, x).front();
}

Values Layer::linears(std::initializer_list<std::pair<std::string_view, int64_t>> maps,
                      const Value& x) const {
  std::vector<std::string> names;
  for (const auto& [name, outputs] : maps) {
    names.push_back(weight_name(name));
    if (extent(name, 0) == outputs) continue;
    fail(ErrorKind::InvalidFile,
         "tensor '{}' has {} rows, and by the model's settings should have {}", names.back(),
         extent(name, 0), outputs);
  }
  Values results;
  const auto* map = maps.begin();
  for (const Value& matrix : weights.matrices(names, width_of(x))) {
    const Value all = project(x, matrix);
    for (int64_t first = 0; first < width_of(all); first += map++->second) {
      results.push_back(with_bias(map->first, ops::narrow(all, -1, first, map->second)));
    }
  }
  return results;
}

Value Layer::norm(std::string_view name, const Value& x) const {
  Value scales = weights.tensor(weight_name(name), {width_of(x)});
  if (config.norm_offset != 0) scales = ops::add(scales, config.norm_offset);
  return ops::mul(ops::rms_normalise(x, {x->rank() - 1}, config.epsilon), scales);
}

}  // namespace weft::llm
