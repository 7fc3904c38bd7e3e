#include "onnx/ops/table.h"

#include <algorithm>

#include "base/error.h"

namespace weft::onnx {

const std::map<std::string_view, OpImporter>& all_ops() {
  static const auto kOps = [] {
    std::map<std::string_view, OpImporter> ops;
    for (const auto family : {activation_ops,
                              attention_ops,
                              control_ops,
                              elementwise_ops,
                              generator_ops,
                              group_query_attention_ops,
                              indexing_ops,
                              loss_ops,
                              matrix_ops,
                              microsoft_attention_ops,
                              microsoft_expert_ops,
                              microsoft_fused_ops,
                              microsoft_qlinear_ops,
                              microsoft_quantised_ops,
                              microsoft_standard_ops,
                              ml_feature_ops,
                              ml_predictor_ops,
                              narrow_ops,
                              norm_ops,
                              packing_ops,
                              quantisation_ops,
                              random_ops,
                              recurrent_ops,
                              reduction_ops,
                              resize_ops,
                              sampling_ops,
                              selection_ops,
                              sequence_ops,
                              signal_ops,
                              view_ops,
                              window_ops,
                              withdrawn_ops}) {
      for (const OpImporter& op : family()) {
        ensure(ops.emplace(op.name(), op).second, "an op is in the table twice");
      }
    }
    return ops;
  }();
  return kOps;
}

const OpImporter* find_op(std::string_view name) {
  const auto found = all_ops().find(name);
  return found == all_ops().end() ? nullptr : &found->second;
}

std::string advice_on(const std::vector<std::string>& unsupported) {
  constexpr std::pair<std::string_view, std::string_view> kAdvice[] = {
      {"ai.onnx.ml.ZipMap", "export the model again with options={'zipmap': False}"},
      {"com.microsoft.nchwc.",
       "ONNX Runtime laid the model out for one kind of CPU, so optimise it again at "
       "ORT_ENABLE_EXTENDED"},
      {"type string", kAdviceOnStrings},
  };
  std::string advice;
  for (const auto& entry : kAdvice) {
    const auto matches = [&](const std::string& name) { return name.starts_with(entry.first); };
    if (std::ranges::any_of(unsupported, matches)) advice += fmt::format("; {}", entry.second);
  }
  return advice;
}

}  // namespace weft::onnx
