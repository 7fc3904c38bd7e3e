// verify: runs a model on a checking engine, and checks the outputs for NaNs and drift.
#include <cmath>

#include "base/dtype.h"
#include "model/run.h"
#include "tensor/model/custom_op.h"
#include "tensor/model/loaded_model.h"
#include "tools/comparison.h"
#include "tools/tools.h"
#include "tools/verify/checking_engine.h"

namespace weft {
namespace tools::checking {
namespace {

using NamedOutputs = std::vector<std::pair<std::string, std::shared_ptr<const CheckedValue>>>;

NamedOutputs run_checked(model::Runner& runner, const NamedArrays& inputs) {
  const std::vector<model::RunValue> results =
      model::Run::start(runner, {inputs.begin(), inputs.end()}, model::Placement::Device).wait();
  NamedOutputs outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    outputs.emplace_back(runner.info().outputs[i].name,
                         std::static_pointer_cast<const CheckedValue>(results[i].device));
  }
  return outputs;
}

/// Confirms the findings whose infinities or NaNs have reached an output.
void check_non_finite(const NamedOutputs& outputs, FindingLog& log) {
  for (const auto& [name, value] : outputs) {
    const Array& elements = value->device.elements;
    if (is_integer(elements.dtype()) || !NonFiniteCounts(elements).is_finite()) {
      log.confirm(value->device.taint);
    }
  }
  if (log.finding_count() > 0) return;
  for (const auto& [name, value] : outputs) {
    const Array& elements = value->device.elements;
    const int64_t nans = NonFiniteCounts(elements).nans;
    if (nans == 0) continue;
    log.note({.kind = FindingKind::NotANumber,
              .count = nans,
              .elements = elements.size(),
              .max_error = HUGE_VAL,
              .message = fmt::format("output '{}' has a NaN in {} of {} elements, which no node "
                                     "makes: look at the inputs and the weights",
                                     name, nans, elements.size())},
             true);
  }
}

std::vector<OutputError> check_drift(const NamedOutputs& outputs, FindingLog& log, double scale) {
  const bool is_explained = log.finding_count() > 0;
  const double limit = Tolerance::of(log.rounding, scale).drift;
  std::vector<OutputError> errors;
  for (const auto& [name, value] : outputs) {
    if (!value->reference) return {};
    const Comparison comparison(value->device.elements, *value->reference);
    const OutputError& error =
        errors.emplace_back(OutputError{name, comparison.relative_error(), comparison.max_error()});
    // A tie may rightly give another index, so only floats can drift.
    const bool drifts =
        is_float(value->dtype()) && (error.relative_error > limit || std::isinf(error.max_error));
    if (!drifts || is_explained || log.confirm_overflows()) continue;
    log.note({.kind = FindingKind::Drift,
              .count = comparison.count(),
              .elements = comparison.elements(),
              .max_error = error.max_error,
              .message = fmt::format("output '{}' is off by {:.3g} in relative L2, though every "
                                     "kernel is right on its own inputs; {}",
                                     name, error.relative_error, comparison.describe_worst())},
             true);
  }
  return errors;
}

}  // namespace
}  // namespace tools::checking

VerifyResult tools::verify(std::unique_ptr<model::Source> source, const NamedArrays& inputs,
                           engine::Engine& engine, const VerifyOptions& options) {
  if (engine.gpu() == nullptr) {
    fail(ErrorKind::InvalidArgument,
         "verify compares a GPU device with the cpu one; choose vulkan, webgpu or gl");
  }
  if (!std::isfinite(options.tolerance_scale) || options.tolerance_scale < 0) {
    fail(ErrorKind::InvalidArgument, "verify: the tolerances cannot be scaled by {}",
         options.tolerance_scale);
  }
  checking::FindingLog log;
  const auto checker =
      checking::make_checking_engine({*engine.gpu(), log, options.tolerance_scale});
  model::Runner runner(std::move(source), *checker, detail::prepare_options(options.model));
  checking::NamedOutputs outputs;
  try {
    outputs = checking::run_checked(runner, inputs);
  } catch (const Error& error) {
    // An earlier finding is the likely cause of an index out of range.
    if (error.kind() != ErrorKind::InvalidArgument || log.finding_count() == 0) throw;
  }
  checking::check_non_finite(outputs, log);
  std::vector<OutputError> errors = checking::check_drift(outputs, log, options.tolerance_scale);
  VerifyResult result = log.result();
  result.outputs = std::move(errors);
  return result;
}

std::string_view name_of(FindingKind kind) {
  constexpr std::string_view kNames[] = {"divergence", "overflow", "nan", "drift"};
  return kNames[static_cast<int>(kind)];
}

VerifyResult verify(const std::string& path, const NamedArrays& inputs, const Device& device,
                    const VerifyOptions& options) {
  return tools::verify(
      detail::with_custom_ops(onnx::Model::open(path), options.model.custom_ops, device), inputs,
      detail::engine_of(device), options);
}

}  // namespace weft
