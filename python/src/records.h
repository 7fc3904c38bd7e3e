// Type casters from the library's result structs to the dataclasses of weft/_records.py, which list
// the same fields in the same order.
#pragma once

#include <weft/weft.h>

#include "casters.h"

namespace weft::python {

inline nb::object to_tuple(const auto& list) { return nb::tuple(nb::cast(list)); }

/// Each axis as its size, else its name, else None.
inline nb::object declared_shape(const ValueInfo& value) {
  if (!value.shape) return nb::none();
  nb::list axes;
  for (const auto& [size, name] : *value.shape) {
    axes.append(size ? nb::cast(*size) : name.empty() ? nb::none() : nb::cast(name));
  }
  return nb::tuple(axes);
}

inline std::optional<std::string> finish_reason(Finish finish) {
  if (finish == Finish::None) return std::nullopt;
  return finish == Finish::Stop ? "stop" : finish == Finish::Length ? "length" : "failed";
}

}  // namespace weft::python

#define WEFT_RECORD(Record, ...)                                                       \
  template <>                                                                          \
  struct type_caster<weft::Record> {                                                   \
    NB_TYPE_CASTER(weft::Record, const_name("weft._records." #Record))                 \
    static handle from_cpp(const Value& it, rv_policy, cleanup_list*) noexcept {       \
      try {                                                                            \
        return module_::import_("weft._records").attr(#Record)(__VA_ARGS__).release(); \
      } catch (python_error & error) {                                                 \
        error.restore();                                                               \
      } catch (const std::exception& error) {                                          \
        PyErr_SetString(PyExc_ValueError, error.what());                               \
      }                                                                                \
      return {};                                                                       \
    }                                                                                  \
  }

namespace nanobind::detail {

using weft::python::to_tuple;

WEFT_RECORD(DeviceInfo, it.backend, it.adapter, it.name, name_of(it.kind), it.driver, it.limits,
            it.features);
WEFT_RECORD(Measurement, it.name, it.start_ms, it.end_ms, to_tuple(it.workgroups), it.elements,
            it.bytes, it.flops, it.kind, it.sources);
WEFT_RECORD(Statistics, it.name, it.count, it.total_ms, it.mean_ms(), it.min_ms, it.max_ms,
            it.elements, it.bytes, it.flops, it.throughput(), it.gigabytes_per_second(),
            it.gigaflops_per_second());
WEFT_RECORD(MemoryUsage, it.label, it.allocations, it.current_bytes, it.peak_bytes);
WEFT_RECORD(BenchmarkResult, it.times_ms, it.median_ms, it.mean_ms, it.min_ms, it.max_ms);

WEFT_RECORD(ValueInfo, it.name, it.other_type.empty() ? std::optional(it.dtype) : std::nullopt,
            weft::python::declared_shape(it), it.type());
WEFT_RECORD(ModelMetadata, it.producer_name, it.graph_name, it.graph_description, it.domain,
            it.description, it.version.value_or(INT64_MAX), it.properties);
WEFT_RECORD(ModelInfo, it.inputs, it.outputs, it.producer, it.opset, it.op_counts, it.weight_bytes,
            it.unsupported, it.overridable_inputs, it.opset_warning, it.metadata);
WEFT_RECORD(ModelStatistics, it.dispatches, it.programs, it.peak_bytes, it.weight_bytes,
            it.live_activation_bytes, it.tuned_decisions);

WEFT_RECORD(LanguageModelInfo, it.architecture, it.vocabulary, it.context, it.stop_tokens);
WEFT_RECORD(TextFormat, it.tokenizer, it.chat_template, it.bos_token, it.eos_token);
WEFT_RECORD(GeneratedToken, it.request, it.token, weft::python::finish_reason(it.finish),
            it.logprob, it.top_logprobs, it.reused_tokens, it.error);

WEFT_RECORD(OperandInfo, it.buffer, it.dtype, to_tuple(it.shape));
WEFT_RECORD(KernelInfo, it.name, it.kind, it.reads, it.writes, it.sources, to_tuple(it.workgroups),
            it.flops, it.shader, it.tuned);
WEFT_RECORD(PassListing, it.pass, it.listing);
WEFT_RECORD(Explanation, it.kernels, it.load_kernels, it.passes, it.ends_at);

WEFT_RECORD(TuneTrial, it.key, it.candidate, it.rank, it.dispatches, it.time_us, it.kernel_us);
WEFT_RECORD(TuneChange, it.before, it.after);
WEFT_RECORD(TuneResult, it.default_ms, it.tuned_ms, it.changes, it.trials, it.complete);

WEFT_RECORD(Finding, name_of(it.kind), it.nodes, it.kernel, it.count, it.elements, it.max_error,
            it.message);
WEFT_RECORD(OutputError, it.name, it.relative_error, it.max_error);
WEFT_RECORD(VerifyResult, it.findings, it.absorbed, it.outputs, it.kernels, it.unchecked_kernels);

}  // namespace nanobind::detail

#undef WEFT_RECORD
