#include <gmock/gmock.h>
#include <weft/weft.h>

#include "support/arrays.h"
#include "support/errors.h"
#include "support/onnx_builder.h"
#include "support/scratch_folder.h"

namespace weft {
namespace {

using testing::arrays_close;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::error_of;
using ::testing::Field;
using ::testing::HasSubstr;
using testing::random_array;

/// Gives `scale * x` in reverse order, and each element's position plus `first`.
Kernel make_reverse() {
  return Kernel({.name = "reverse",
                 .wgsl = R"(
    struct Parameters { scale: f32, first: i32, }
    @group(0) @binding(0) var<uniform> parameters: Parameters;
    @group(0) @binding(1) var<storage> x: array<f32>;
    @group(0) @binding(2) var<storage, read_write> y: array<f32>;
    @group(0) @binding(3) var<storage, read_write> positions: array<i32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
      if (id.x >= arrayLength(&y)) { return; }
      y[id.x] = parameters.scale * x[arrayLength(&x) - 1 - id.x];
      positions[id.x] = parameters.first + i32(id.x);
    })",
                 .glsl = R"(
    float output0(int i) { return scale * input0(input0_size - 1 - i); }
    int output1(int i) { return first + i; })"});
}

KernelCall reverse_call(const Tensor& x, double scale) {
  return {.outputs = {{x.shape()}, {{x.size()}, DType::I32}},
          .workgroups = workgroup_count({x.size()}, {64}),
          .parameters = {{"scale", scale}, {"first", -2}}};
}

std::vector<Tensor> reverse(const Tensor& x, double scale = 1) {
  return make_reverse()({x}, reverse_call(x, scale));
}

Array reversed_on_host(const Tensor& x) {
  std::vector<float> values = x.to_vector<float>();
  std::ranges::reverse(values);
  return {x.shape(), values};
}

class CustomKernels : public ::testing::TestWithParam<const char*> {
 protected:
  Tensor random(const Shape& shape) { return Tensor(random_array(DType::F32, shape, 1), device); }

  Device device = Device::open(GetParam());
};

TEST_P(CustomKernels, SeeEveryInputRowMajor) {
  const Tensor x = random({24, 16});
  const Tensor w = random({16, 16});
  for (const Tensor& input :
       {x, transpose(x), slice(x, 0, 8, 11), slice(x, 1, 1, 4), matmul(x, w),
        transpose(exp(matmul(x, w))), astype(astype(x, DType::F16), DType::F32)}) {
    const Array actual = reverse(input)[0].to_array();
    EXPECT_TRUE(arrays_close(actual, reversed_on_host(input), 1e-6));
  }
}

TEST_P(CustomKernels, TakeTheirPlaceAmongOtherKernels) {
  const Tensor x = Tensor(Shape{3}, std::vector<float>{1, 2, 3}, device);
  const std::vector<Tensor> inner = reverse(x + 1, 10);
  const Tensor y = label(reverse(inner[0] + inner[1], 2)[0], "outer") - x;

  std::vector<std::string> kinds;
  const Explanation explanation = explain({y}, {.passes = true});
  for (const KernelInfo& kernel : explanation.kernels) kinds.push_back(kernel.kind);
  // A draw has one output, and none is drawn that nothing reads.
  EXPECT_EQ(std::ranges::count(kinds, "custom"), device.info().backend == "gl" ? 3 : 2);
  EXPECT_EQ(std::ranges::count(kinds, "map"), 3);
  EXPECT_THAT(explanation.kernels, Contains(Field(&KernelInfo::sources, Contains("outer"))));

  device.monitor().set_enabled(true);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(39, 56, 73));
  EXPECT_THAT(device.monitor().history(), Contains(Field(&Measurement::name, "reverse")));
}

TEST_P(CustomKernels, AreTheSameNodeOnlyIfTheirContentIs) {
  const Tensor x = random({5});
  EXPECT_EQ(explain({reverse(x, 2)[0], reverse(x, 2)[0]}).kernels.size(), 1);
  EXPECT_TRUE(
      arrays_close((reverse(x, 3)[0] - reverse(x, 2)[0]).to_array(), reversed_on_host(x), 1e-6));
  EXPECT_THAT(reverse(x)[1].to_vector<int>(), ElementsAre(-2, -1, 0, 1, 2));
  EXPECT_EQ(reverse(random({0, 2}))[0].to_array().shape(), (Shape{0, 2}));
}

TEST_P(CustomKernels, NameTheLineOfAnError) {
  const Kernel wrong({.name = "wrong",
                      .wgsl = "@compute @workgroup_size(1)\nfn main() {\n let x = missing;\n}",
                      .glsl = "float output0(int i)\n{\n return missing;\n}"});
  const std::string error = error_of([&] { wrong({random({2})}, {.outputs = {{{2}}}}); });
  EXPECT_THAT(error, HasSubstr("kernel wrong: line 3: "));
  EXPECT_THAT(error, HasSubstr("missing"));
}

TEST_P(CustomKernels, HaveTheGradientThatIsGivenAndReplayWhenCompiled) {
  const auto forward = [](const Tensors& in) { return Tensors{reverse(in[0], 2)[0]}; };
  const TensorFunction op = custom_gradient(
      forward, [&](const Tensors&, const Tensors&, const Tensors& dy) { return forward(dy); });
  const Tensor weights(Shape{3}, std::vector<float>{1, 2, 3}, device);
  Tensor x = zeros_like(weights);
  const auto step =
      compile([&] { x += grad([&](const Tensor& t) { return sum(op({t})[0] * weights); })(x); });
  for (int i = 0; i < 3; ++i) step();
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(18, 12, 6));
  EXPECT_THAT(error_of([&] { grad([&](const Tensor& t) { return sum(forward({t})[0]); })(x); }),
              HasSubstr("use custom_gradient"));
}

TEST_P(CustomKernels, ServeAsOnnxOpsAtAnyShapeAndPrecision) {
  const auto file = testing::OnnxBuilder()
                        .input("x", DType::F32, {"rows", 16})
                        .initializer("w", random_array(DType::F32, {16, 16}, 2))
                        .node("MatMul", {"x", "w"}, {"a"})
                        .node("com.example.Reverse", {"a", ""}, {"b"}, {{"scale", 2.F}})
                        .node("MatMul", {"b", "w"}, {"y"})
                        .output("y");
  const Tensor w(random_array(DType::F32, {16, 16}, 2), device);
  const Tensor bias = random({16});
  ModelOptions options;
  options.custom_ops["com.example.Reverse"] = [&](const Tensors& in, const OpAttributes& with) {
    return Tensors{reverse(in[0] + bias, std::get<double>(with.at("scale")))[0]};
  };
  for (const auto& [precision, limit] : {std::pair(Precision::F32, 1e-5), {Precision::F16, 2e-2}}) {
    options.precision = precision;
    const Model model = Model::load(file.bytes(), device, options);
    for (const int64_t rows : {5, 6}) {
      const Tensor x = random({rows, 16});
      const Tensor expected = matmul(Tensor(reversed_on_host(matmul(x, w) + bias), device) * 2, w);
      EXPECT_TRUE(
          arrays_close(model.run({{"x", x.to_array()}}).at("y"), expected.to_array(), limit));
    }
  }

  const testing::ScratchFolder folder;
  file.save(folder.path("model.onnx"));
  const VerifyResult result =
      verify(folder.path("model.onnx"), {{"x", random({5, 16}).to_array()}}, device, {options});
  EXPECT_TRUE(result.passed());
  EXPECT_EQ(result.unchecked_kernels, 1);
}

INSTANTIATE_TEST_SUITE_P(On, CustomKernels, ::testing::Values("webgpu", "gl"));

TEST(CustomKernel, CanAddToOutputsThatStartAsZeros) {
  const Device device = Device::open("webgpu");
  const Kernel histogram({.wgsl = R"(
    @group(0) @binding(0) var<storage> keys: array<i32>;
    @group(0) @binding(1) var<storage, read_write> counts: array<atomic<i32>>;
    @compute @workgroup_size(1) fn count(@builtin(global_invocation_id) id: vec3u) {
      atomicAdd(&counts[keys[id.x]], 1);
    })",
                          .entry_point = "count"});
  const Tensor keys(Shape{4}, std::vector<int32_t>{2, 0, 2, 2}, device);
  for (int run = 0; run < 2; ++run) {
    const Tensor counts = histogram({keys}, {{{{3}, DType::I32}}, Extent{4}})[0];
    EXPECT_THAT((counts * 2).to_vector<int>(), ElementsAre(2, 0, 6));
  }
}

TEST(CustomOnnxOp, GetsTheNodesAttributesAndBelongsToOneModel) {
  const Device cpu = Device::open("cpu");
  const Array x({2}, std::vector<float>{1, 2});
  const auto run = [&](const char* name, const CustomOp& op) {
    const auto file = testing::OnnxBuilder()
                          .input("x", DType::F32, {2})
                          .node(name, {"x"}, {"y"},
                                {{"n", 3}, {"list", std::vector<int64_t>{4}}, {"t", x}, {"s", "s"}})
                          .output("y");
    return Model::load(file.bytes(), cpu, {.custom_ops = {{"Relu", op}}}).run({{"x", x}}).at("y");
  };
  const CustomOp mix = [&](const Tensors& in, const OpAttributes& with) {
    EXPECT_EQ(std::get<std::string>(with.at("s")), "s");
    return Tensors{in[0] * std::get<int64_t>(with.at("n")) +
                   Tensor(std::get<Array>(with.at("t")), cpu) *
                       std::get<Shape>(with.at("list"))[0]};
  };
  EXPECT_THAT(run("Relu", mix).to_vector<float>(), ElementsAre(7, 14));
  EXPECT_THAT(error_of([&] { run("com.example.Other", mix); }), HasSubstr("com.example.Other"));

  const CustomOp reads = [](const Tensors& in, const OpAttributes&) {
    return Tensors{in[0] * sum(in[0]).item<float>()};
  };
  EXPECT_THAT(error_of([&] { run("Relu", reads); }), HasSubstr("node 'y_node' (Relu): "));
  EXPECT_THAT(error_of([&] { run("Relu", [](auto&&...) { return Tensors{}; }); }),
              HasSubstr("output 0"));
}

TEST(CustomKernel, RefusesACallThatDoesNotFitIt) {
  const Kernel kernel = make_reverse();
  const auto on = [](const char* backend) {
    return Tensor(Shape{2}, std::vector<float>{1, 2}, Device::open(backend));
  };
  const Tensor x = on("webgpu");
  const Tensor texture = on("gl");
  const auto with = [&](const std::vector<Tensor>& inputs,
                        const std::function<void(KernelCall&)>& change = {}) {
    KernelCall call = reverse_call(x, 1);
    if (change) change(call);
    return error_of([&] { kernel(inputs, call); });
  };
  const std::pair<std::string, const char*> cases[] = {
      {with({}), "at least one input"},
      {with({x, x}), "has 1 read-only storage buffers (x), but the number of inputs is 2"},
      {with({astype(x, DType::I64)}), "input 0 is int64, but the shader's 'x' holds float32"},
      {with({slice(x, 0, 0, 0)}), "is empty, and cannot be bound"},
      {with({x}, [](KernelCall& call) { call.outputs.pop_back(); }), "number of outputs is 1"},
      {with({x}, [](KernelCall& call) { call.outputs[0].shape = {-1}; }), "negative extent"},
      {with({x}, [](KernelCall& call) { call.outputs[0].shape = {1L << 40}; }), "binds at most"},
      {with({x}, [](KernelCall& call) { call.workgroups.reset(); }), "needs `workgroups`"},
      {with({x}, [](KernelCall& call) { call.workgroups = {1, 0}; }), "no workgroup"},
      {with({x}, [](KernelCall& call) { call.parameters.erase("scale"); }), "'scale' has no value"},
      {with({x}, [](KernelCall& call) { call.parameters.emplace("z", 1); }), "no parameter 'z'"},
      {with({x}, [](KernelCall& call) { call.parameters.at("first") = 0.5; }), "cannot hold 0.5"},
      {with({texture}, [](KernelCall& call) { call.parameters.emplace("a;", 1); }), "identifier"},
      {with({astype(texture, DType::F16)}), "GLSL takes float32, int32 and uint32"},
      {with({on("vulkan")}), "this one is vulkan; use Device::open(\"webgpu\")"},
      {with({on("cpu")}), "this one is cpu"},
      {error_of([&] { Kernel({.glsl = " "})({x}, {{{{2}}}}); }), "use Device::open(\"gl\")"},
      {error_of([&] { Kernel({.glsl = " "})({texture}, {{{{2}}}}); }), "output0"},
      {error_of([] { Kernel({.name = "a b", .glsl = " "}); }), "no identifier"},
      {error_of([] { Kernel(KernelSource{}); }), "neither WGSL nor GLSL"},
  };
  for (const auto& [error, cause] : cases) EXPECT_THAT(error, HasSubstr(cause));
}

}  // namespace
}  // namespace weft
