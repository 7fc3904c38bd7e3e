#include "engine/native/stepper.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/math.h"
#include "graph/ir/primitives.h"
#include "graph/reference/evaluate.h"
#include "runtime/recorder.h"

namespace weft::engine {
namespace {

using SlotKind = plan::Slot::Kind;

/// A shader that copies a texture into the default texel format, the only one the host can read.
plan::Program reformatting_program(TexelFormat format) {
  constexpr std::string_view kShader = R"(#version 300 es
precision highp int;
layout(location = 0) out uvec4 texel;
uniform uint width_bits[2];
uniform highp usampler2D{array} buffer1;

uint word(int w) {{
  int i = w / ({channels} * {planes});
  ivec3 at = ivec3(i & ((1 << width_bits[1]) - 1), i >> width_bits[1], w / {channels} % {planes});
  return texelFetch(buffer1, at{axes}, 0)[w % {channels}];
}}

void main() {{
  int w = 4 * ((int(gl_FragCoord.y) << width_bits[0]) + int(gl_FragCoord.x));
  texel = uvec4(word(w), word(w + 1), word(w + 2), word(w + 3));
}}
)";
  const bool is_array = format.planes > 1;
  return {.name = "reformat",
          .source =
              fmt::format(kShader, fmt::arg("array", is_array ? "Array" : ""),
                          fmt::arg("axes", is_array ? "" : ".xy"),
                          fmt::arg("channels", format.channels), fmt::arg("planes", format.planes)),
          .writes = {true, false}};
}

/// The elements of a buffer in their axis order, without the packing's gaps and blocks.
std::vector<std::byte> unpack(std::span<const std::byte> buffer, const schedule::Packing& packing,
                              int64_t count, int64_t element_bytes) {
  int64_t run = packing.spacing == 1 ? count : 1;  // Contiguous elements.
  if (packing.blocks) run = packing.blocks->width;
  std::vector<std::byte> elements(count * element_bytes);
  for (int64_t first = 0; first < count; first += run) {
    const int64_t position = packing.position(first).evaluate({});
    std::ranges::copy(buffer.subspan(position * element_bytes, run * element_bytes),
                      elements.begin() + first * element_bytes);
  }
  return elements;
}

}  // namespace

Stepper::Stepper(const GpuEngine& engine, const plan::Plan& plan, const SymbolValues& sizes,
                 const std::function<DeviceArrayPtr(const plan::Slot&)>& arguments)
    : runtime_(engine.runtime()),
      plan_(plan),
      sizes_(sizes),
      layout_(runtime::LayoutFormula(plan).evaluate(sizes, runtime_->target())),
      step_{.slots = plan.slots} {
  const auto lock = runtime_->lock();
  for (size_t i = 0; i < plan.slots.size(); ++i) {
    const plan::Slot& slot = plan.slots[i];
    const bool is_argument = slot.kind == SlotKind::Input || slot.kind == SlotKind::Weight ||
                             slot.kind == SlotKind::Folded;
    places_.push_back(is_argument ? GpuArray::of(arguments(slot))
                                  : runtime::Value{std::make_shared<runtime::Allocation>(
                                        runtime_, layout_.slot_bytes[i],
                                        runtime::Purpose::Activations, slot.format)});
  }
}

bool Stepper::run(size_t dispatch) {
  if (std::ranges::count(layout_.launches, dispatch, &runtime::Layout::Launch::dispatch) == 0) {
    return false;
  }
  step_.dispatches = {plan_.dispatches[dispatch]};
  step_.programs = {plan_.programs[std::exchange(step_.dispatches.front().program, 0)]};
  std::vector<runtime::Place> places;
  for (const runtime::Value& place : places_) places.push_back({place.memory, place.offset});

  const auto lock = runtime_->lock();
  runtime_->programs().compile(std::array<const plan::Plan*, 1>{&step_});
  runtime::Recorder recorder(runtime_, step_);
  recorder.select(sizes_);
  runtime_->device().submit(recorder.batch(places));
  runtime_->device().poll(true);
  return true;
}

runtime::Value Stepper::in_default_format(int slot, int64_t bytes) {
  const TexelFormat format = plan_.slots[slot].format;
  const runtime::Value& place = places_[slot];
  if (format == TexelFormat()) return place;
  const plan::Plan copying{.programs = {reformatting_program(format)}};
  const auto lock = runtime_->lock();
  runtime_->programs().compile(std::array{&copying});
  runtime::Value copy{
      std::make_shared<runtime::Allocation>(runtime_, bytes, runtime::Purpose::Tensors)};
  device::Device& device = runtime_->device();
  const device::BindingPtr binding =
      device.bind(runtime_->programs().get(copying.programs.front()),
                  std::array{copy.memory->range_from(0), place.memory->range_from(place.offset)});
  const auto texels = static_cast<uint32_t>(ceil_div(bytes, plan::kBufferGranule));
  device.submit(device.record({device::Dispatch{binding, {texels, 1, 1}}}));
  device.flush();
  return copy;
}

Array Stepper::read(int slot, const ir::Node& node, const schedule::Layouts& layouts) {
  const DType dtype = layouts.stored_type(node);
  const int64_t count = node.element_count().evaluate(sizes_);
  if (count == 0) return {dtype, evaluate(node.shape(), sizes_), {}};
  schedule::Packing packing = layouts.packing(node);
  if (packing.blocks) {
    packing.blocks->rows = packing.blocks->rows.evaluate(sizes_);
    packing.blocks->columns = packing.blocks->columns.evaluate(sizes_);
  }
  const int64_t bytes = packing.room(count).evaluate({}) * stored_size_of(dtype);
  const runtime::Value place = in_default_format(slot, bytes);
  const Array buffer =
      runtime::download(*runtime_, {place.memory, place.offset, DType::U8, {bytes}});

  const std::vector<int> order = layouts.axis_order(node);
  const Shape stored_shape = evaluate(pick(node.shape(), order), sizes_);
  Array stored(dtype, stored_shape, unpack(buffer.bytes(), packing, count, stored_size_of(dtype)));
  if (std::ranges::is_sorted(order)) return stored;
  const ir::Value row_major =
      ir::permute(ir::input(0, dtype, to_dims(stored_shape)), inverse_permutation(order));
  return reference::evaluate({row_major}, {&stored, 1}, {}, {}).front();
}

DeviceArrayPtr Stepper::output(size_t index) const {
  const plan::Output& output = plan_.outputs[index];
  const runtime::Value& place = places_[output.slot];
  return std::make_shared<GpuArray>(runtime::Value{place.memory, place.offset + output.byte_offset,
                                                   output.dtype, layout_.output_shapes[index]});
}

}  // namespace weft::engine
