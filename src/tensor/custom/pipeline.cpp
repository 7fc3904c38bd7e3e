#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "tensor/custom/buffer.h"
#include "tensor/custom/shader.h"
#include "tensor/custom/wgsl_module.h"

namespace weft {

using detail::custom::WgslModule;

struct Pipeline::State {
  State(const Device& device, const std::string& wgsl, const std::string& entry_point)
      : device(device),
        subject("pipeline " + entry_point),
        engine(detail::custom::wgsl_engine(device, subject)),
        module(entry_point, wgsl, entry_point, subject) {
    module.check_fits(engine.target());
    program = detail::custom::compile_shader(engine, module.program(), subject);
  }

  static const State& of(const Pipeline& pipeline) {
    if (!pipeline.state_) fail(ErrorKind::InvalidArgument, "this Pipeline is moved from");
    return *pipeline.state_;
  }

  engine::RawRange range_for(const WgslModule::Declaration& declared,
                             const BufferBinding& binding) const {
    const std::string name = fmt::format("{}: '{}'", subject, declared.name);
    const Buffer::State& buffer = Buffer::State::of(binding.buffer);
    if (buffer.device != device) {
      fail(ErrorKind::InvalidArgument, "{}: its buffer is on a separately opened device", name);
    }
    const bool is_uniform = declared.place.access == WgslModule::Access::Uniform;
    if (is_uniform != (buffer.kind == Buffer::Kind::Uniform)) {
      fail(ErrorKind::InvalidArgument, "{}: it needs a {} buffer", name,
           is_uniform ? "uniform" : "storage");
    }
    const int64_t rest = buffer.size - std::clamp<int64_t>(binding.offset, 0, buffer.size);
    const engine::RawRange range = buffer.raw.range(binding.offset, binding.size.value_or(rest));
    buffer.check_range(name, range.offset, range.size, engine.target().binding_alignment);
    const int64_t most = is_uniform ? device.info().limits.at("maxUniformBufferBindingSize")
                                    : engine.target().max_binding_bytes;
    if (range.size == 0 || range.size % sizeof(uint32_t) != 0 || range.size > most) {
      fail(ErrorKind::InvalidArgument,
           "{}: it is given {} bytes, but a binding has a multiple of 4, from 4 to {}", name,
           range.size, most);
    }
    return range;
  }

  /// WebGPU lets no buffer be both read-only and writable, and no byte be writable twice.
  void check_aliases(const std::vector<engine::RawRange>& ranges) const {
    const std::vector<WgslModule::Declaration>& declared = module.buffers();
    for (size_t i = 0; i < ranges.size(); ++i) {
      if (declared[i].place.access != WgslModule::Access::Write) continue;
      for (size_t j = 0; j < ranges.size(); ++j) {
        if (i == j || ranges[i].buffer != ranges[j].buffer) continue;
        const bool overlap = ranges[i].offset < ranges[j].offset + ranges[j].size &&
                             ranges[j].offset < ranges[i].offset + ranges[i].size;
        if (!overlap && declared[j].place.access == WgslModule::Access::Write) continue;
        fail(ErrorKind::InvalidArgument,
             "{}: '{}' is writable, and cannot share a buffer with '{}'", subject, declared[i].name,
             declared[j].name);
      }
    }
  }

  /// Validates the bindings, and returns their ranges in the order of the shader's signature.
  std::vector<engine::RawRange> ranges_for(const std::vector<BufferBinding>& bindings) const {
    const std::vector<WgslModule::Declaration>& declared = module.buffers();
    if (bindings.size() != declared.size()) {
      fail(ErrorKind::InvalidArgument, "{}: the shader has {} buffers ({}), but is given {}",
           subject, declared.size(), join(declared, ", ", [](const auto& b) { return b.name; }),
           bindings.size());
    }
    std::vector<engine::RawRange> given;
    for (size_t i = 0; i < bindings.size(); ++i) {
      given.push_back(range_for(declared[i], bindings[i]));
    }
    check_aliases(given);
    std::vector<engine::RawRange> ranges;
    for (const ShaderSignature::Buffer& place : module.program().signature->buffers) {
      const auto found = std::ranges::find(declared, place, &WgslModule::Declaration::place);
      ranges.push_back(given[found - declared.begin()]);
    }
    return ranges;
  }

  void dispatch(std::span<const engine::RawRange> ranges, const Extent& workgroups) const {
    try {
      program->dispatch(ranges, {workgroups.x, workgroups.y, workgroups.z});
    } catch (const Error& error) {
      // Only wgpu knows how many bytes the shader's types take.
      const std::string_view cause = error.what();
      const size_t detail = cause.find("is bound with size");
      if (detail == std::string_view::npos) throw;
      fail(ErrorKind::InvalidArgument, "{}: a buffer {}", subject, cause.substr(detail));
    }
  }

  Device device;
  std::string subject;
  engine::GpuEngine& engine;
  WgslModule module;
  std::unique_ptr<engine::RawProgram> program;
};

Pipeline::Pipeline(const Device& device, const std::string& wgsl, const std::string& entry_point)
    : state_(std::make_shared<State>(device, wgsl, entry_point)) {}

const Device& Pipeline::device() const { return State::of(*this).device; }

void Pipeline::dispatch(const std::vector<BufferBinding>& bindings,
                        const Extent& workgroups) const {
  const State& state = State::of(*this);
  const std::vector<engine::RawRange> ranges = state.ranges_for(bindings);
  detail::custom::check_workgroups(workgroups, state.engine.target(), state.subject);
  if (std::min({workgroups.x, workgroups.y, workgroups.z}) == 0) return;
  state.dispatch(ranges, workgroups);
}

}  // namespace weft
