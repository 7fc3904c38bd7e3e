#include "runtime/device/gl/capabilities.h"

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "runtime/device/drivers.h"
#include "runtime/device/gl/buffers.h"
#include "runtime/device/gl/texture_layout.h"

namespace weft::device::gl {
namespace {

constexpr int64_t kLargestBuffer = int64_t{2} << 30;
// A slow phone does this much work in about a tenth of the two seconds that GPU watchdogs allow.
constexpr int64_t kDrawWork = 2'000'000'000;

/// GL counts attachments, but tiled GPUs also limit a pixel's bits: Apple's to 256 or 512, where a
/// plane takes 128. Only a framebuffer's status tells.
int drawable_planes(Context& context, int most) {
  for (int planes = power_of_two_within(most, kMaxPlanes); planes > 1; planes /= 2) {
    Texture trial(context, planes * kTexelBytes, {.format = {4, planes}}, 1);
    if (trial.is_drawable()) return planes;
  }
  return 1;
}

}  // namespace

Capabilities query_capabilities(Context& context, bool full_limits) {
  const Current current(context);
  DeviceInfo info{.backend = "gl",
                  .adapter = context.adapter(),
                  .name = context.renderer(),
                  .driver = get_string(GL_VERSION)};
  const AdapterTraits traits = traits_of({info.name});
  info.kind = traits.kind;

  const auto limit = [&](const char* name, GLenum id, int guaranteed) {
    std::array<GLint, 2> values = {guaranteed, INT32_MAX};  // The viewport's limit has two.
    if (full_limits) gl().GetIntegerv(id, values.data());
    const int value = std::ranges::min(values);
    info.limits[name] = value;
    return value;
  };
  const int side = std::min(limit("MAX_TEXTURE_SIZE", GL_MAX_TEXTURE_SIZE, 2048),
                            limit("MAX_VIEWPORT_DIMS", GL_MAX_VIEWPORT_DIMS, 2048));
  const int planes = std::min(limit("MAX_DRAW_BUFFERS", GL_MAX_DRAW_BUFFERS, 4),
                              limit("MAX_COLOR_ATTACHMENTS", GL_MAX_COLOR_ATTACHMENTS, 4));
  const int units = limit("MAX_TEXTURE_IMAGE_UNITS", GL_MAX_TEXTURE_IMAGE_UNITS, 16);
  const int alignment =
      limit("UNIFORM_BUFFER_OFFSET_ALIGNMENT", GL_UNIFORM_BUFFER_OFFSET_ALIGNMENT, 256);
  limit("MAX_UNIFORM_BLOCK_SIZE", GL_MAX_UNIFORM_BLOCK_SIZE, 16384);

  const auto feature = [&](const char* name) {
    const bool is_there = full_limits && context.enable(name);
    if (is_there) info.features.emplace_back(name);
    return is_there;
  };
  const bool has_timer =
      feature(kIsBrowser ? "EXT_disjoint_timer_query_webgl2" : "EXT_disjoint_timer_query");
  GLint clock_bits = 0;
  if (has_timer) gl().GetQueryiv(GL_TIMESTAMP_EXT, GL_QUERY_COUNTER_BITS_EXT, &clock_bits);
  feature("KHR_parallel_shader_compile");
  context.check("cannot read the limits of {}", info.name);

  const auto max_side = static_cast<int>(std::bit_floor(static_cast<unsigned>(side)));
  const int64_t bytes = std::min(kTexelBytes * max_side * max_side, kLargestBuffer);
  const Target target{
      .language = Language::Glsl,
      .has_compute = false,
      .max_planes = drawable_planes(context, planes),
      .max_submitted_work = kDrawWork,
      .max_workgroups_per_axis = INT32_MAX,
      .max_storage_buffers = std::min(units, kMaxTextureUnits),
      .max_binding_bytes = bytes,
      .max_buffer_bytes = bytes,
      .binding_alignment = std::max(alignment, static_cast<int>(kTexelBytes)),
      .max_loop_steps = traits.max_loop_steps,
      .infinities = traits.infinities,
      .compute_units = traits.compute_units,
  };
  return {std::move(info), target, max_side, has_timer, clock_bits > 0};
}

}  // namespace weft::device::gl
