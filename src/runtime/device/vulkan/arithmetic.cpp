#include <algorithm>

#include "runtime/device/drivers.h"
#include "runtime/device/vulkan/adapter.h"

namespace weft::device::vulkan {
namespace {

bool has_feature(const Adapter& adapter, std::string_view name) {
  return std::ranges::count(adapter.info.features, name) > 0;
}

/// Only VK_EXT_subgroup_size_control guarantees full subgroups.
void find_subgroups(Adapter& adapter, const Properties& properties) {
  const auto& subgroups = properties.subgroups;
  if (!has_feature(adapter, "subgroup-size-control") ||
      (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 ||
      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0) {
    return;
  }
  const auto& sizes = properties.subgroup_sizes;
  constexpr uint32_t kUsualSize = 32;
  adapter.sets_subgroup_size =
      (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  const uint32_t size = adapter.sets_subgroup_size
                            ? std::clamp(kUsualSize, sizes.minSubgroupSize, sizes.maxSubgroupSize)
                            : subgroups.subgroupSize;
  Target& target = adapter.target;
  target.subgroup_size = target.max_subgroup_size = static_cast<int>(size);
  if (adapter.sets_subgroup_size) {
    target.max_workgroup_threads = static_cast<int>(std::min<uint64_t>(
        target.max_workgroup_threads, uint64_t{size} * sizes.maxComputeWorkgroupSubgroups));
  }
  adapter.info.features.emplace_back("subgroups");
  adapter.info.limits["subgroupMinSize"] = adapter.info.limits["subgroupMaxSize"] = size;
}

bool rounds_to_half(const Adapter& adapter, const Properties& properties) {
  if (!has_feature(adapter, "shader-f16") || !has_feature(adapter, "float-controls")) return false;
  const auto& controls = properties.float_controls;
  // Kernels set these modes for float16 alone.
  return controls.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
         controls.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
         (controls.shaderRoundingModeRTEFloat16 & controls.shaderDenormPreserveFloat16 &
          controls.shaderSignedZeroInfNanPreserveFloat16) != VK_FALSE;
}

bool has_float64(const Adapter& adapter, const Properties& properties) {
  if (!has_feature(adapter, "shader-f64") || !has_feature(adapter, "float-controls")) return false;
  const auto& controls = properties.float_controls;
  // A GPU keeps float64 subnormals, since Direct3D demands it. A software driver flushes them along
  // with float32's.
  return controls.shaderSignedZeroInfNanPreserveFloat64 != VK_FALSE &&
         adapter.info.kind != DeviceKind::Software;
}

/// The cooperative matrix shapes that a subgroup multiplies in these types, with sums that wrap.
std::vector<MatrixShape> matrix_shapes(const Adapter& adapter, VkComponentTypeNV operands,
                                       VkComponentTypeNV sums) {
  std::vector<MatrixShape> shapes;
  if (adapter.target.subgroup_size == 0 || !has_feature(adapter, "cooperative-matrix")) {
    return shapes;
  }
  for (const MatrixKind& kind : matrix_kinds_of(adapter.handle)) {
    if (kind.scope == VK_SCOPE_SUBGROUP_NV && kind.left == operands && kind.right == operands &&
        kind.addend == sums && kind.result == sums && kind.saturates == VK_FALSE) {
      shapes.push_back({static_cast<int>(kind.rows), static_cast<int>(kind.columns),
                        static_cast<int>(kind.depth)});
    }
  }
  return shapes;
}

std::optional<MatrixShape> largest(const std::vector<MatrixShape>& shapes) {
  if (shapes.empty()) return std::nullopt;
  return std::ranges::max(shapes, {}, [](const MatrixShape& shape) {
    return shape.rows * shape.columns * shape.depth;
  });
}

/// The largest float16 shape that the kernel templates can use.
std::optional<MatrixShape> find_matrix(const Adapter& adapter, const Properties& properties) {
  const Generation gpu{
      .vendor_id = properties.core.vendorID,
      .is_radv = properties.driver.driverID == VK_DRIVER_ID_MESA_RADV,
      .min_subgroup_size = properties.subgroup_sizes.minSubgroupSize,
      .has_mixed_byte_dot =
          properties.dot_product.integerDotProduct4x8BitPackedMixedSignednessAccelerated !=
          VK_FALSE};
  if (!has_feature(adapter, "shader-f16") || !has_fast_matrices(gpu)) return std::nullopt;
  auto shapes = matrix_shapes(adapter, VK_COMPONENT_TYPE_FLOAT16_NV, VK_COMPONENT_TYPE_FLOAT32_NV);
  std::erase_if(shapes, [&](const MatrixShape& shape) {
    return (shape.rows | shape.columns | shape.depth) % 8 != 0 ||
           adapter.target.subgroup_size % shape.rows != 0;
  });
  return largest(shapes);
}

/// See Target::byte_matrix.
std::optional<MatrixShape> find_byte_matrix(const Adapter& adapter) {
  constexpr int kVectorBytes = 16;
  const std::optional<MatrixShape>& halves = adapter.target.matrix;
  if (!halves || !has_feature(adapter, "shader-int8")) return std::nullopt;
  auto shapes = matrix_shapes(adapter, VK_COMPONENT_TYPE_SINT8_NV, VK_COMPONENT_TYPE_SINT32_NV);
  std::erase_if(shapes, [&](const MatrixShape& shape) {
    return shape.rows != halves->rows || shape.columns != halves->columns ||
           shape.depth % kVectorBytes != 0 || 2 * halves->depth % shape.depth != 0;
  });
  return largest(shapes);
}

}  // namespace

void find_arithmetic(Adapter& adapter, const Properties& properties) {
  find_subgroups(adapter, properties);
  adapter.target.rounds_to_half = rounds_to_half(adapter, properties);
  adapter.target.has_float64 = has_float64(adapter, properties);
  if (adapter.target.infinities != Infinities::Kept && has_feature(adapter, "float-controls") &&
      properties.float_controls.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE) {
    adapter.target.infinities = Infinities::KeptOnRequest;
  }
  // Emulated, it is slower than floats.
  adapter.target.has_byte_dot =
      has_feature(adapter, "integer-dot-product") &&
      (properties.dot_product.integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE ||
       adapter.info.kind == DeviceKind::Software);
  adapter.target.matrix = find_matrix(adapter, properties);
  adapter.target.byte_matrix = find_byte_matrix(adapter);
  if (const auto& shape = adapter.target.matrix) {
    adapter.info.limits["matrixRows"] = shape->rows;
    adapter.info.limits["matrixColumns"] = shape->columns;
    adapter.info.limits["matrixDepth"] = shape->depth;
  }
}

}  // namespace weft::device::vulkan
