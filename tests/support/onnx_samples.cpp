#include "support/onnx_samples.h"

#include <algorithm>
#include <cctype>
#include <sstream>

namespace weft::testing {
namespace {

std::vector<std::string> split_at(char separator, const std::string& text) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// The items between the first and the last character.
std::vector<std::string> items_of(const std::string& list) {
  return split_at(',', list.substr(1, list.size() - 2));
}

std::vector<int64_t> integers_of(const std::string& list) {
  std::vector<int64_t> values;
  for (const std::string& item : items_of(list)) values.push_back(std::stoll(item));
  return values;
}

DType dtype_called(const std::string& name) {
  const auto names = split_at(' ', "bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64");
  return static_cast<DType>(std::ranges::find(names, name) - names.begin());
}

OnnxBuilder::Attribute attribute_of(const std::string& name, const std::string& value) {
  if (value.front() == '[') return {name, integers_of(value)};
  if (std::isdigit(value.back()) == 0) return {name, value};
  if (value.find('.') != std::string::npos) return {name, std::stof(value)};
  return {name, int64_t{std::stoll(value)}};
}

void add_operand(OnnxBuilder& model, const std::string& name, const std::string& word) {
  const size_t open = word.find_first_of("[{(");
  const DType dtype = dtype_called(word.substr(0, open));
  const std::string list = word.substr(open);
  const std::vector<std::string> items = items_of(list);
  if (list.front() == '[') {
    std::vector<OnnxBuilder::Axis> axes;
    for (const std::string& item : items) {
      axes.emplace_back(item.c_str());
      if (std::isdigit(item.front()) != 0) axes.back().size = std::stoll(item);
    }
    model.input(name, dtype, axes);
    return;
  }
  const Shape shape = list.front() == '(' ? Shape{} : Shape{std::ssize(items)};
  std::vector<double> reals;
  for (const std::string& item : items) reals.push_back(std::stod(item));
  const Array values = is_float(dtype) ? Array(shape, reals) : Array(shape, integers_of(list));
  model.initializer(name, values.astype(dtype));
}

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long lines are in two parts.
constexpr const char* kSampleNodes[] = {
    "Add f32[n,3] f32{1,2,4}",
    "Add@6 f32[2,3] f32[2] broadcast=1 axis=0",
    "Pow f16[3] i64[3]",
    "Mod i64[3] i64(2)",
    "Clip f32[3] f32(0) f32(6)",
    "Where bool[n,1] i32[3] i32(0)",
    "Cast f32[3] to=17 saturate=0",
    "BitCast@26 f32[3] to=6",
    "Sum f32[2] f32[2] f32[1]",
    "Atanh f32[2]",
    "Softmax f32[n,5] axis=1",
    "Hardmax@11 f32[2,3,2]",
    "Gelu@20 f16[4] approximate=tanh",
    "ReduceLogSumExp f32[n,3] i64{1} keepdims=0",
    "ArgMax f32[2,3] axis=1 select_last_index=1",
    "CumSum f32[2,3] i64(1) exclusive=1 reverse=1",
    "Reshape f32[n,6] i64{0,-1,2}",
    "Expand f32[3,1] i64{2,3,4}",
    "Tile f32[n,2] i64{2,3}",
    "Slice f32[n,6] i64{1} i64{5} i64{1} i64{2}",
    "Pad f32[n,3] i64{0,1,0,2} mode=reflect",
    "Pad f32[2,3] i64{1,-1} f32[1] i64{1}",
    "Split/2 f32[n,5] i64{2,3} axis=1",
    "Concat f32[n,2] f32[n,3] axis=1",
    "Transpose f32[n,2,3] perm=[2,0,1]",
    "Unsqueeze f32[2] i64{0,2}",
    "DepthToSpace f32[1,4,2,2] blocksize=2 mode=CRD",
    "CenterCropPad f32[4,3] i64{2,5}",
    "Shape f32[n,3] start=1",
    "ConstantOfShape i64{2,3}",
    "ConstantOfShape i64[2]",
    "Range i64(0) i64(7) i64(2)",
    "Range f32(0.5) f32(3) f32(0.5)",
    "EyeLike f32[2,3] k=1",
    "HannWindow i64(8) periodic=0",
    "Gather f32[4,n] i64[2] axis=0",
    "GatherND f32[2,3,2] i64[2,1] batch_dims=1",
    "GatherElements f32[2,3] i64[2,2] axis=1",
    "ScatterND f32[4,2] i64{1} f32[2]",
    "ScatterElements f32[2,3] i64[1,2] f32[1,2] axis=1 reduction=add",
    "TensorScatter@24 f32[1,4,2] f32[1,2,2] i64[1] mode=circular",
    "TopK/2 f32[n,5] i64{2} largest=0",
    "OneHot i64[2] i64(3) f32{0,1}",
    "Trilu f32[3,3] i64(1)",
    "ReverseSequence f32[3,2] i64[2]",
    "NonZero f32[2,n]",
    "Compress f32[3,2] bool[3] axis=0",
    "Unique/4 i32[3,2] axis=0 sorted=0",
    "NonMaxSuppression f32[1,3,4] f32[1,1,3] i64(2) f32(0.5) f32(-1)",
    "Gemm f32[n,3] f32[2,3] f32[2] transB=1 alpha=0.5",
    "MatMul i32[2,n,3] i32[3]",
    "Einsum f32[2,3,3] f32[3,n] equation=...ii,ij->j",
    "Det f32[2,2]",
    "GroupedMatMul@29 f32[n,2] f32[3,4,2] i64[n,2] f32[3,4] transB=1",
    "LogCumSumExp@29 f32[2,n] axis=1",
    "Pack@29 u8[n,7] radix=3 group_size=5 output_type=12",
    "Unpack@29 u8[2,3] i64(8) bits=3",
    "DequantizePacked@29 u8[144] format=gguf:q4_k shape=[1,256]",
    "Conv f32[n,2,4,4] f32[2,1,3,3] f32[2] group=2 pads=[1,1,1,1] strides=[2,1] dilations=[1,1]",
    "ConvTranspose f32[1,1,3] f32[1,2,3] strides=[2] output_padding=[1] output_shape=[7]",
    "DeformConv@19 f32[1,1,3,3] f32[1,1,2,2] f32[1,8,2,2] f32[1] f32[1,4,2,2] offset_group=1",
    "Col2Im f32[1,2,2] i64{3} i64{2}",
    "CausalConvWithState@27/2 f32[1,2,3] f32[2,1,2] - f32[1,2,1] activation=silu",
    "MaxPool/2 f32[1,1,n,4] kernel_shape=[2,2] auto_pad=SAME_UPPER storage_order=1",
    "AveragePool f32[1,1,5] kernel_shape=[2] strides=[2] pads=[1,0] ceil_mode=1",
    "MaxUnpool f32[1,1,2] i64[1,1,2] i64{1,1,5} kernel_shape=[2] strides=[2]",
    "Resize f32[1,4] - f32{1,0.6} mode=cubic antialias=1",
    "Resize f32[3] f32{0,1} - i64{5} coordinate_transformation_mode=tf_crop_and_resize",
    "Resize f32[2,n] - - i64{4,4} keep_aspect_ratio_policy=not_larger axes=[0,1]",
    "GridSample f32[1,1,2,2] f32[1,1,2,2] padding_mode=reflection",
    "AffineGrid@20 f32[1,2,3] i64{1,1,2,2}",
    "RoiAlign f32[1,1,3,3] f32[1,4] i64[1] output_height=2 sampling_ratio=0",
    "MaxRoiPool f32[1,1,3,3] f32[1,5] pooled_shape=[2,2]",
    "BatchNormalization/3 f32[2,2] f32[2] f32[2] f32[2] f32[2] training_mode=1",
    "LayerNormalization/3 f32[n,4] f32[4] f32[4] axis=-1 epsilon=0.1",
    "GroupNormalization f32[1,4,2] f32[2] f32[2] num_groups=2",
    "LRN f32[1,3,2] size=3",
    "SoftmaxCrossEntropyLoss f32[2,3] i64[2] f32[3] ignore_index=1",
    "QuantizeLinear@21 f32[2,4] f32[2,2] axis=1 block_size=2 output_dtype=22",
    "DequantizeLinear u8[2,3] f32[3] u8[3]",
    "QLinearConv u8[1,1,2] f32(1) u8(0) u8[1,1,1] f32(1) u8(0) f32(1) u8(0) i32[1]",
    "RandomNormal shape=[2,2] seed=1.0",
    "Multinomial f32[1,3] sample_size=2",
    "Dropout/2 f32[2] f32(0.5) bool(1)",
    "LSTM/3 f32[n,1,2] f32[1,4,2] f32[1,4,1] f32[1,8] i32[1] f32[1,1,1] - f32[1,3]",
    "GRU f32[1,2,1] f32[2,3,1] f32[2,3,1] direction=bidirectional layout=1",
    "DFT f32[1,4,1] i64(6) onesided=1",
    "STFT f32[1,8,1] i64(2) f32[4] i64(4)",
    "MelWeightMatrix i64(2) i64(8) i64(800) f32(0) f32(400)",
    "Attention@24/4 f32[1,n,4] f32[1,n,2] f32[1,n,2] bool[1,1] f32[1,1,2,2] f32[1,1,2,2] "
    "q_num_heads=2 kv_num_heads=1 is_causal=1",
    "RotaryEmbedding@23 f32[1,1,2,4] f32[3,1] f32[3,1] i64[1,2] rotary_embedding_dim=2",
    "LinearAttention@27/2 f32[1,2,2] f32[1,2,2] f32[1,2,2] - f32[1,2,2] f32[1,2,1] "
    "q_num_heads=1 kv_num_heads=1",
    "com.microsoft.Attention/2 f32[1,2,2] f32[2,6] f32[6] i32[1] f32[2,1,1,1,2] num_heads=1 "
    "qkv_hidden_sizes=[2,2,2] unidirectional=1",
    "com.microsoft.MultiHeadAttention/3 f32[1,2,2] f32[1,2,1,2,2] - f32[6] i32[1,3] - "
    "f32[1,1,1,2] f32[1,1,1,2] num_heads=1",
    "com.microsoft.GroupQueryAttention/3 f32[1,1,8] - - f32[1,1,2,2] f32[1,1,2,2] i32[1] i32(3) "
    "f32[4,1] f32[4,1] num_heads=2 kv_num_heads=1 do_rotary=1 local_window_size=2",
    "com.microsoft.MRotaryEmbedding f32[1,2,6] i64[3,1,2] f32[3,3] f32[3,3] mrope_section=[1,1,1]",
    "com.microsoft.RotaryEmbedding f32[1,2,4] i64[1] f32[3,1] f32[3,1] num_heads=2",
    "com.microsoft.EmbedLayerNormalization/2 i32[1,2] i32[1,2] f32[3,2] f32[3,2] f32[2,2] f32[2] "
    "f32[2] i32[1,2]",
    "com.microsoft.SkipLayerNormalization f32[1,2] f32[1,2] f32[2] f32[2] f32[2]",
    "com.microsoft.FusedConv f32[1,1,3] f32[1,1,2] activation=Relu",
    "com.microsoft.FusedMatMul f32[2,1,3] f32[2,3] transB=1 transBatchA=1",
    "com.microsoft.MatMulNBits f32[n,16] u8[2,1,8] f32[2] u8[2] K=16 N=2 bits=4 block_size=16",
    "com.microsoft.MatMulBnb4 f32[1,8] u8[8] f32[1] K=8 N=2 block_size=16 quant_type=1",
    "com.microsoft.GatherBlockQuantized u8[2,8] i64[1] f32[2,1] block_size=16",
    "com.microsoft.QGemm u8[1,2] f32(1) u8(0) u8[2,2] f32[2] u8[2] i32[2] f32(1) u8(0)",
    "com.microsoft.QLinearConcat f32(1) u8(0) u8[1] f32(1) u8(0) u8[2] f32(2) u8(1) axis=0",
    "com.microsoft.QLinearSoftmax u8[2,2] f32(1) u8(0) f32(1) u8(0) opset=13",
    "com.microsoft.QLinearAveragePool u8[1,3,1] f32(1) u8(0) f32(1) u8(0) kernel_shape=[2] "
    "channels_last=1",
    "com.microsoft.DynamicQuantizeMatMul f32[1,2] u8[2,2] f32(1) u8(0) f32[2]",
    "com.microsoft.DynamicQuantizeLSTM f32[1,1,1] i8[1,1,4] i8[1,1,4] - - - - - f32[1] i8[1] "
    "f32[1] i8[1]",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

OnnxBuilder sample_loop() {
  OnnxBuilder body;
  body.input("i", DType::I64, {}).input("go", DType::Bool, {}).input("s", DType::F32, {2});
  body.input("list", 0, {}).node("SequenceInsert", {"list", "s"}, {"longer"});
  body.node("Add", {"s", "x"}, {"sum"}).output("go").output("sum").output("longer").output("s");
  OnnxBuilder model;
  model.input("x", DType::F32, {2}).input("on", DType::Bool, {}).integers("trips", {3});
  model.node("SplitToSequence", {"x"}, {"parts"}).node("SequenceErase", {"parts"}, {"some"});
  model.node("Loop", {"trips", "on", "x", "some"}, {"last", "lists", "all"},
             {{"body", body.graph()}});
  model.node("ConcatFromSequence", {"lists"}, {"y"}, {{"axis", 0}});
  return model.output("y").output("all");
}

OnnxBuilder sample_scan(int opset) {
  OnnxBuilder body;
  body.input("s", DType::F32, {}).input("item", DType::F32, {});
  body.node("Mul", {"s", "item"}, {"next"}).output("next").output("s");
  const auto inputs = opset < 9 ? OnnxBuilder::Names{"", "a", "x"} : OnnxBuilder::Names{"a", "x"};
  return OnnxBuilder(opset)
      .input("a", DType::F32, {2})
      .input("x", DType::F32, {2, opset < 9 ? OnnxBuilder::Axis("n") : 2})
      .node("Scan", inputs, {"last", "y"}, {{"body", body.graph()}, {"num_scan_inputs", 1}})
      .output("y");
}

OnnxBuilder sample_branching_function() {
  const auto branch = [](const std::string& op) {
    return OnnxBuilder().node(op, {"a"}, {"r"}).output("r").graph();
  };
  const auto body = OnnxBuilder().node(
      "If", {"c"}, {"b"}, {{"then_branch", branch("Neg")}, {"else_branch", branch("Exp")}});
  return OnnxBuilder()
      .function("local.F", {"c", "a"}, {"b"}, body)
      .input("x", DType::F32, {"n"})
      .node("ReduceMax", {"x"}, {"peak"})
      .node("IsNaN", {"peak"}, {"flag"})
      .node("local.F", {"flag", "x"}, {"y"})
      .output("y", DType::F32, {"n"});
}

OnnxBuilder sample_shape_arithmetic() {
  return OnnxBuilder()
      .input("x", DType::F32, {"n", "m", 4})
      .integers("two", {2})
      .node("Constant", {}, {"rest"}, {{"value", Array({1}, std::vector<int64_t>{-1})}})
      .node("Shape", {"x"}, {"shape"})
      .node("Gather", {"shape", "rest"}, {"width"})
      .node("Div", {"width", "two"}, {"half"})
      .node("Concat", {"rest", "half"}, {"target"}, {{"axis", 0}})
      .node("Reshape", {"x", "target"}, {"y"})
      .output("y");
}

}  // namespace

OnnxBuilder one_node(std::string_view line) {
  const std::vector<std::string> words = split_at(' ', std::string(line));
  const auto number_after = [&](char mark, int absent) {
    const size_t at = words[0].find(mark);
    return at == std::string::npos ? absent : std::stoi(words[0].substr(at + 1));
  };
  OnnxBuilder model(number_after('@', 18));
  OnnxBuilder::Names inputs;
  std::vector<OnnxBuilder::Attribute> attributes;
  for (const std::string& word : std::span(words).subspan(1)) {
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      attributes.push_back(attribute_of(word.substr(0, equals), word.substr(equals + 1)));
    } else {
      inputs.push_back(word == "-" ? "" : "x" + std::to_string(inputs.size()));
      if (word != "-") add_operand(model, inputs.back(), word);
    }
  }
  OnnxBuilder::Names outputs{"y"};
  for (int i = 1; i < number_after('/', 1); ++i) outputs.push_back("y" + std::to_string(i));
  for (const std::string& output : outputs) model.output(output);
  return model.node(words[0].substr(0, words[0].find_first_of("@/")), inputs, outputs, attributes);
}

std::vector<OnnxBuilder> sample_models() {
  std::vector<OnnxBuilder> models{
      sample_loop(),
      sample_scan(8),
      sample_scan(18),
      sample_branching_function(),
      sample_shape_arithmetic(),
      OnnxBuilder().external_initializer("w", DType::F32, {2}, "w.bin", 4, 8).output("w")};
  for (const char* line : kSampleNodes) models.push_back(one_node(line));
  return models;
}

}  // namespace weft::testing
