// The ops that Weft imports. Each family has a file, which ends in its part of the table.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "base/os/platform.h"
#include "graph/ops/ops.h"
#include "onnx/call.h"

namespace weft::onnx {

constexpr int64_t kNewestOpset = 29;

/// One entry of the table: an op's name as in proto::Node, the function that builds its result or
/// results, and its note in docs/operators.md.
class OpImporter {
 public:
  OpImporter(std::string_view name, Value (*one)(Call&), const char* note = "")
      : name_(name), note_(note), one_(one) {}
  OpImporter(std::string_view name, Values (*several)(Call&), const char* note = "")
      : name_(name), note_(note), several_(several) {}

  /// False for an op that this build leaves out.
  explicit operator bool() const { return one_ != nullptr || several_ != nullptr; }
  std::string_view name() const { return name_; }
  std::string_view note() const { return note_; }
  Values operator()(Call& call) const { return one_ ? Values{one_(call)} : several_(call); }

 private:
  std::string_view name_;
  const char* note_;
  Value (*one_)(Call&) = nullptr;
  Values (*several_)(Call&) = nullptr;
};

/// Marks an importer, or a whole family, that the browser's core module leaves out. No op that
/// stays may delegate to one that does not.
template <typename Function>
WEFT_ALWAYS_INLINE Function* rare(Function* function) {
  return kIsCoreModule ? nullptr : function;
}

using OpTable = std::vector<OpImporter>;

OpTable activation_ops();
OpTable attention_ops();
OpTable control_ops();
OpTable elementwise_ops();
OpTable generator_ops();
OpTable group_query_attention_ops();
OpTable indexing_ops();
OpTable loss_ops();
OpTable matrix_ops();
OpTable microsoft_attention_ops();
OpTable microsoft_expert_ops();
OpTable microsoft_fused_ops();
OpTable microsoft_qlinear_ops();
OpTable microsoft_quantised_ops();
OpTable microsoft_standard_ops();
OpTable ml_feature_ops();
OpTable ml_predictor_ops();
OpTable narrow_ops();
OpTable norm_ops();
OpTable packing_ops();
OpTable quantisation_ops();
OpTable random_ops();
OpTable recurrent_ops();
OpTable reduction_ops();
OpTable resize_ops();
OpTable sampling_ops();
OpTable selection_ops();
OpTable sequence_ops();
OpTable signal_ops();
OpTable view_ops();
OpTable window_ops();
OpTable withdrawn_ops();

const std::map<std::string_view, OpImporter>& all_ops();
/// Null if Weft lacks the op.
const OpImporter* find_op(std::string_view name);

constexpr std::string_view kAdviceOnStrings =
    "replace the strings with integers, and export the model again";

/// What a user can do about the ops and types that Weft lacks, as clauses to append to their list.
std::string advice_on(const std::vector<std::string>& unsupported);

}  // namespace weft::onnx
