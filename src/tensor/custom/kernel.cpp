#include <weft/kernel.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/custom.h"
#include "graph/ir/primitives.h"
#include "tensor/custom/glsl_program.h"
#include "tensor/custom/shader.h"
#include "tensor/custom/wgsl_module.h"
#include "tensor/expression.h"

namespace weft {
namespace detail::custom {
namespace {

/// Validates one call of a Kernel, and turns the call into ir::CustomKernels.
class Invocation {
 public:
  Invocation(const KernelSource& source, const std::string& subject,
             const std::vector<Tensor>& inputs, const KernelCall& call)
      : source_(source), subject_(subject), call_(call) {
    if (inputs.empty() || call.outputs.empty()) refuse("at least one input and output is needed");
    for (const Tensor& input : inputs) inputs_.push_back({input.shape(), input.dtype()});
    for (const auto& [shape, dtype] : call.outputs) {
      try {
        outputs_.push_back({dtype, checked_dims(shape)});
      } catch (const Error& error) {
        refuse("{}", error.what());
      }
    }
  }

  bool has_work() const { return !std::ranges::all_of(call_.outputs, is_empty); }

  /// One kernel for all outputs.
  std::vector<ir::CustomKernel> for_wgsl(const WgslModule& module,
                                         engine::GpuEngine& engine) const {
    using Access = WgslModule::Access;
    module.check_fits(engine.target());
    compile_shader(engine, module.program(), subject_);
    check_sizes(engine.target());
    check_declarations(module.buffers(Access::Read), inputs_, "input", "read-only");
    check_declarations(module.buffers(Access::Write), call_.outputs, "output", "writable");
    if (!call_.workgroups) refuse("WGSL needs `workgroups`; see workgroup_count");
    check_workgroups(*call_.workgroups, engine.target(), subject_);
    const auto [x, y, z] = *call_.workgroups;
    if (has_work() && std::min({x, y, z}) == 0) refuse("no workgroup would write the outputs");
    return {{.name = source_.name,
             .source = module.program().source,
             .signature = module.program().signature,
             .outputs = outputs_,
             .uniforms = wgsl_parameters(module.buffers(Access::Uniform)),
             .workgroups = {x, y, z},
             .zero_outputs = call_.zero_outputs}};
  }

  /// A kernel for each output, since a draw writes one texture.
  std::vector<ir::CustomKernel> for_glsl(engine::GpuEngine& engine) const {
    const Target& target = engine.target();
    if (std::ssize(inputs_) >= target.max_storage_buffers) {
      refuse("there are {} inputs, but the device binds {}", inputs_.size(),
             target.max_storage_buffers - 1);
    }
    check_sizes(target);
    Dims uniforms;
    GlslSignature signature{glsl_operands(inputs_, "input", uniforms),
                            glsl_operands(call_.outputs, "output", uniforms)};
    for (const auto& [name, number] : call_.parameters) {
      if (!is_identifier(name)) refuse("the parameter name '{}' is no identifier", name);
      const DType dtype = std::holds_alternative<double>(number.value())     ? DType::F32
                          : std::holds_alternative<uint64_t>(number.value()) ? DType::U32
                                                                             : DType::I32;
      signature.parameters.emplace_back(name, dtype);
      uniforms.push_back(word_of(name, number, dtype));
    }

    // The cost of a user's function is unknown, so draws are sized for a slow one.
    constexpr int64_t kAssumedTexelWork = 8192;
    constexpr int64_t kTexelWords = 4;
    const int64_t per_draw = std::clamp<int64_t>(target.max_submitted_work / kAssumedTexelWork, 1,
                                                 target.max_workgroups_per_axis);
    std::vector<ir::CustomKernel> kernels;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Dim texels = ceil_div(product(outputs_[i].shape), kTexelWords);
      kernels.push_back({.name = source_.name,
                         .source = glsl_program(source_.glsl, signature, i),
                         .outputs = {outputs_[i]},
                         .uniforms = uniforms,
                         .workgroups = {min(texels, per_draw), ceil_div(texels, per_draw), 1}});
      compile_shader(engine, compiler::custom_program(kernels.back(), inputs_.size()), subject_);
    }
    return kernels;
  }

 private:
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    fail(ErrorKind::InvalidArgument, "{}: {}", subject_,
         fmt::format(format, std::forward<Args>(args)...));
  }

  static bool is_empty(const TensorType& type) { return std::ranges::count(type.shape, 0) > 0; }

  void check_sizes(const Target& target) const {
    for (const auto* types : {&inputs_, &call_.outputs}) {
      for (const TensorType& type : *types) {
        const int64_t bytes = stored_bytes(type.dtype, type.shape);
        if (bytes == 0 && has_work()) {
          refuse("a tensor of shape {} is empty, and cannot be bound", list_of(type.shape));
        }
        if (bytes > target.max_binding_bytes) {
          refuse("a {}{} tensor takes {} bytes, but the device binds at most {}",
                 name_of(type.dtype), list_of(type.shape), bytes, target.max_binding_bytes);
        }
      }
    }
  }

  void check_declarations(const std::vector<WgslModule::Declaration>& declared,
                          const std::vector<TensorType>& given, std::string_view role,
                          std::string_view access) const {
    if (declared.size() != given.size()) {
      refuse("the shader has {} {} storage buffers ({}), but the number of {}s is {}",
             declared.size(), access, join(declared, ", ", [](const auto& b) { return b.name; }),
             role, given.size());
    }
    for (size_t i = 0; i < given.size(); ++i) {
      if (declared[i].element.value_or(given[i].dtype) == given[i].dtype) continue;
      refuse("{} {} is {}, but the shader's '{}' holds {}", role, i, name_of(given[i].dtype),
             declared[i].name, name_of(*declared[i].element));
    }
  }

  std::vector<DType> glsl_operands(const std::vector<TensorType>& types, std::string_view role,
                                   Dims& sizes) const {
    std::vector<DType> dtypes;
    for (const auto& [shape, dtype] : types) {
      if (glsl_type(dtype).empty()) {
        refuse("{} {} is {}, but GLSL takes float32, int32 and uint32; use astype", role,
               dtypes.size(), name_of(dtype));
      }
      dtypes.push_back(dtype);
      sizes.push_back(product(to_dims(shape)));
    }
    return dtypes;
  }

  Dims wgsl_parameters(const std::vector<WgslModule::Declaration>& uniforms) const {
    if (uniforms.size() > 1) refuse("the shader may have only one uniform buffer");
    std::map<std::string, Number> unused = call_.parameters;
    Dims words;
    for (const WgslModule::Declaration& uniform : uniforms) {
      for (const auto& [name, dtype] : uniform.members) {
        if (!dtype) refuse("the parameter '{}' must be a plain f32, i32 or u32", name);
        const auto given = unused.extract(name);
        if (!given) refuse("the parameter '{}' has no value", name);
        words.push_back(word_of(name, given.mapped(), *dtype));
      }
    }
    if (!unused.empty()) refuse("the shader has no parameter '{}'", unused.begin()->first);
    return words;
  }

  /// A plan's uniforms are 32-bit integers, so a parameter is passed as its bit pattern.
  Dim word_of(const std::string& name, const Number& number, DType dtype) const {
    const Scalar value = to_scalar(number);
    if (dtype == DType::F32) return std::bit_cast<int32_t>(static_cast<float>(value.as_double()));
    const Scalar held = value.to(dtype);
    if (held.as_double() != value.as_double()) {
      refuse("the parameter '{}' is {}, which cannot hold {}", name, name_of(dtype),
             value.to_string());
    }
    return static_cast<int32_t>(held.as_int());
  }

  const KernelSource& source_;
  const std::string& subject_;
  const KernelCall& call_;
  std::vector<TensorType> inputs_;
  std::vector<ir::CustomKernel::Output> outputs_;
};

}  // namespace
}  // namespace detail::custom

struct Kernel::State {
  KernelSource source;
  std::string subject;
  std::optional<detail::custom::WgslModule> wgsl;

  std::vector<ir::CustomKernel> kernels_for(const detail::custom::Invocation& invocation,
                                            const Device& device) const {
    engine::GpuEngine* engine = detail::engine_of(device).gpu();
    const bool takes_glsl = engine != nullptr && engine->target().language == Language::Glsl;
    if (takes_glsl && !source.glsl.empty()) return invocation.for_glsl(*engine);
    if (wgsl) return invocation.for_wgsl(*wgsl, detail::custom::wgsl_engine(device, subject));
    fail(ErrorKind::Unsupported,
         "{}: GLSL runs on the gl device, but this one is {}; use Device::open(\"gl\")", subject,
         device.info().backend);
  }
};

Kernel::Kernel(KernelSource source) {
  if (!detail::custom::is_identifier(source.name)) {
    fail(ErrorKind::InvalidArgument, "the kernel name '{}' is no identifier", source.name);
  }
  State state{.subject = "kernel " + source.name};
  if (!source.wgsl.empty()) {
    state.wgsl.emplace(source.name, source.wgsl, source.entry_point, state.subject);
  } else if (source.glsl.empty()) {
    fail(ErrorKind::InvalidArgument, "{}: it has neither WGSL nor GLSL", state.subject);
  }
  state.source = std::move(source);
  state_ = std::make_shared<const State>(std::move(state));
}

std::vector<Tensor> Kernel::operator()(const std::vector<Tensor>& inputs,
                                       const KernelCall& call) const {
  if (!state_) fail(ErrorKind::InvalidArgument, "this Kernel is moved from");
  const detail::custom::Invocation invocation(state_->source, state_->subject, inputs, call);
  const std::vector<Operand> operands(inputs.begin(), inputs.end());
  std::vector<Tensor> outputs;
  for (const ir::CustomKernel& kernel : state_->kernels_for(invocation, inputs.front().device())) {
    for (size_t i = 0; i < kernel.outputs.size(); ++i) {
      outputs.push_back(detail::derive(state_->subject, operands, [&](const ir::Values& values) {
        if (invocation.has_work()) return ir::custom(kernel, values)[i];
        return ir::full(kernel.outputs[i].shape, Scalar(0).to(kernel.outputs[i].dtype));
      }));
    }
  }
  return outputs;
}

}  // namespace weft
