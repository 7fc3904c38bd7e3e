#include "model/run.h"

#include <algorithm>

namespace weft::api {

void StagedRun::supply(Array contents) {
  shapes_[awaited_parameter_] = onnx::numbers_in(contents);
  contents_ = std::move(contents);
  awaited_ = nullptr;
}

void StagedRun::follow(const std::optional<onnx::Handover>& handover,
                       std::span<const Stored> inputs, std::vector<Stored> outputs,
                       const SymbolValues& sizes) {
  if (!handover) {
    next_ = nullptr;
    tensors_ = std::move(outputs);
    return;
  }
  next_ = handover->to;
  shapes_.clear();
  std::vector<Stored> tensors;  // Not yet `tensors_`, which may be the inputs.
  for (size_t i = 0; i < handover->origins.size(); ++i) {
    const auto& [input, output, numbers] = handover->origins[i];
    const Stored value = input ? inputs[*input] : output ? outputs[*output] : nullptr;
    shapes_.push_back(value ? value->shape() : evaluate(numbers, sizes));
    if (next_->parameters[i].kind == onnx::Parameter::Kind::Tensor) tensors.push_back(value);
    if (next_->parameters[i].kind == onnx::Parameter::Kind::Read) {
      awaited_ = value;
      awaited_parameter_ = i;
    }
  }
  tensors_ = std::move(tensors);
}

void StagedRun::count(const Executable& stage) {
  const RunStatistics last = stage.last_run();
  statistics_.dispatches += last.dispatches;
  statistics_.live_bytes = std::max(statistics_.live_bytes, last.live_bytes);
  if (std::ranges::count(counted_, &stage) != 0) return;
  counted_.push_back(&stage);
  statistics_.weight_bytes += last.weight_bytes;
  statistics_.tuned_decisions += last.tuned_decisions;
}

onnx::Arguments StagedRun::arguments() const {
  return {shapes_, [this](size_t) { return contents_.value(); }};
}

}  // namespace weft::api
