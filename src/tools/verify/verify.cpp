#include <weft/tensor.h>
#include <weft/verify.h>

#include <cmath>

#include "model/inputs.h"
#include "tensor/state.h"
#include "tools/verify/checking_engine.h"
#include "tools/verify/comparison.h"
#include "base/dtype.h"
#include "base/error.h"

namespace weft {
namespace api::verify {
namespace {

using NamedOutputs = std::vector<std::pair<std::string, std::shared_ptr<const CheckedValue>>>;

NamedOutputs run_checked(const std::string& path, const NamedArrays& inputs, const Device& checking,
                         ModelOptions options) {
  options.prepare = false;
  const Model model = Model::load(path, checking, options);
  NamedTensors tensors;
  for (const auto& [name, array] :
       with_declared_types(model.info(), inputs, Engine::of(checking))) {
    tensors.emplace(name, Tensor(array, checking));
  }
  const NamedTensors results = model.run(tensors);
  NamedOutputs outputs;
  for (const ValueInfo& output : model.info().outputs) {
    outputs.emplace_back(output.name, std::static_pointer_cast<const CheckedValue>(
                                          stored_value(results.at(output.name))));
  }
  return outputs;
}

/// Blames the infinities and NaNs that have reached an output.
void judge_contents(const NamedOutputs& outputs, Ledger& ledger) {
  for (const auto& [name, value] : outputs) {
    const Array& elements = value->device.elements;
    if (is_integer(elements.dtype()) || !Census(elements).is_finite()) {
      ledger.count(value->device.taint);
    }
  }
  if (ledger.finding_count() > 0) return;
  for (const auto& [name, value] : outputs) {
    const Array& elements = value->device.elements;
    const int64_t nans = Census(elements).nans;
    if (nans == 0) continue;
    ledger.note({.kind = FindingKind::NotANumber,
                 .count = nans,
                 .elements = elements.size(),
                 .max_error = HUGE_VAL,
                 .message = fmt::format("output '{}' has a NaN in {} of {} elements, which no node "
                                        "makes: look at the inputs and the weights",
                                        name, nans, elements.size())},
                true);
  }
}

std::vector<OutputError> judge_drift(const NamedOutputs& outputs, Ledger& ledger, double scale) {
  const bool is_explained = ledger.finding_count() > 0;
  const double limit = Tolerance::of(ledger.rounding, scale).drift;
  std::vector<OutputError> errors;
  for (const auto& [name, value] : outputs) {
    if (!value->reference) return {};
    const Comparison comparison(value->device.elements, *value->reference);
    const OutputError& error =
        errors.emplace_back(OutputError{name, comparison.relative_error(), comparison.max_error()});
    // A tie may rightly give another index, so only floats can drift.
    const bool drifts =
        is_float(value->dtype()) && (error.relative_error > limit || std::isinf(error.max_error));
    if (!drifts || is_explained || ledger.count_overflows()) continue;
    ledger.note({.kind = FindingKind::Drift,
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

VerifyResult verify_model(const std::string& path, const NamedArrays& inputs, const Device& device,
                          const VerifyOptions& options) {
  if (!Engine::of(device).runtime()) {
    fail(ErrorKind::InvalidArgument,
         "verify compares a GPU device with the cpu one; choose vulkan, webgpu or gl");
  }
  if (!std::isfinite(options.tolerance_scale) || options.tolerance_scale < 0) {
    fail(ErrorKind::InvalidArgument, "verify: the tolerances cannot be scaled by {}",
         options.tolerance_scale);
  }
  Ledger ledger;
  const Device checking =
      Engine::make_device(make_checking_engine(device, ledger, options.tolerance_scale));
  NamedOutputs outputs;
  try {
    outputs = run_checked(path, inputs, checking, options.model);
  } catch (const Error& error) {
    // What was found is the likely cause of an index out of range.
    if (error.kind() != ErrorKind::InvalidArgument || ledger.finding_count() == 0) throw;
  }
  judge_contents(outputs, ledger);
  std::vector<OutputError> errors = judge_drift(outputs, ledger, options.tolerance_scale);
  VerifyResult result = ledger.result();
  result.outputs = std::move(errors);
  return result;
}

}  // namespace
}  // namespace api::verify

std::string_view name_of(FindingKind kind) {
  constexpr std::string_view kNames[] = {"divergence", "overflow", "nan", "drift"};
  return kNames[static_cast<int>(kind)];
}

VerifyResult verify(const std::string& path, const NamedArrays& inputs, const Device& device,
                    const VerifyOptions& options) {
  return api::verify::verify_model(path, inputs, device, options);
}

}  // namespace weft
