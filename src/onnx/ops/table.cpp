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
                              rare(loss_ops),
                              matrix_ops,
                              microsoft_attention_ops,
                              rare(microsoft_expert_ops),
                              microsoft_fused_ops,
                              rare(microsoft_qlinear_ops),
                              microsoft_quantised_ops,
                              rare(microsoft_standard_ops),
                              rare(ml_feature_ops),
                              rare(ml_predictor_ops),
                              narrow_ops,
                              norm_ops,
                              rare(packing_ops),
                              quantisation_ops,
                              rare(random_ops),
                              rare(recurrent_ops),
                              reduction_ops,
                              resize_ops,
                              rare(sampling_ops),
                              rare(selection_ops),
                              rare(sequence_ops),
                              rare(signal_ops),
                              view_ops,
                              window_ops,
                              rare(withdrawn_ops)}) {
      if (family == nullptr) continue;
      for (const OpImporter& op : family()) {
        ensure(!op || ops.emplace(op.name(), op).second, "an op is in the table twice");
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
