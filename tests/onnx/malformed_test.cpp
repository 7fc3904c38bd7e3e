// Nodes that no exporter writes. Findings of tests/fuzz/onnx_fuzzer.cpp are kept here.
#include <gmock/gmock.h>

#include "running.h"
#include "support/onnx_samples.h"

namespace weft::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

TEST(SampleModels, AreValid) {
  for (const OnnxBuilder& model : sample_models()) EXPECT_EQ(import_error(model), "(no error)");
}

struct MalformedNode {
  const char* name;
  const char* line;
  const char* cause;
};

constexpr MalformedNode kMalformedNodes[] = {
    {"TooFewInputs", "Add f32[1]", "input 1 is missing"},
    {"TooManyInputs", "Add f32[1] f32[1] f32[1]", "input 2, 'x2', is more than the op takes"},
    {"TooManyOutputs", "Relu/2 f32[1]", "output 1 is not supported"},
    {"MoreSplitsThanOutputs", "Split f32[4] num_outputs=2147483648", "num_outputs is not"},
    {"StepWithNoOpposite", "Range i64(0) i64(-1) i64(-9223372036854775808)", "overflows 64 bits"},
    {"MissingLevels", "com.microsoft.QLinearSoftmax - f32(1) opset=13", "input 0 is missing"},
    {"CacheOfTooFewAxes",
     "com.microsoft.GroupQueryAttention f32[1,1,6] - - f32[1,1,2,2] f32[1] i32[1] i32(3) "
     "num_heads=1 kv_num_heads=1",
     "expected 4 axes"},
    // A dynamic size hid these from the slices that read them.
    {"TooFewGates", "LSTM f32[1,1,2] f32[1,n,2] f32[1,4,1]", "W must have shape [1, 4, 2]"},
    {"TooFewPositions",
     "com.microsoft.EmbedLayerNormalization i32[1,n] - f32[3,2] f32[2,2] - f32[2] f32[2]",
     "the sequence takes 3 places, but there are only 2"},
};

TEST(MalformedNodes, AreRefusedByName) {
  for (const auto& [name, line, cause] : kMalformedNodes) {
    EXPECT_THAT(import_error(one_node(line)),
                AllOf(StartsWith("m.onnx: node 'y_node' ("), HasSubstr(cause)))
        << name;
  }
}

}  // namespace
}  // namespace weft::testing
