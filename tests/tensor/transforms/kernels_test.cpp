// What backward passes compile to. Nothing of these sizes is run.
#include <gmock/gmock.h>

#include <numeric>

#include "tensor/transforms/devices.h"

namespace weft::testing {
namespace {

int64_t elements_in(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Tensor blank(const Shape& shape, DType dtype = DType::F32, const Device& device = cpu()) {
  return Tensor(Array(dtype, shape, std::vector<std::byte>(elements_in(shape) * size_of(dtype))),
                device);
}

/// The kernels for the gradients of the inputs `wanted`, given a cotangent that lies in memory.
std::vector<KernelInfo> backward(const std::function<Tensor(const Tensors&)>& fn,
                                 const Tensors& inputs, const std::vector<size_t>& wanted = {0}) {
  const Vjp both = vjp([&](const Tensors& x) { return Tensors{fn(x)}; }, inputs);
  const Tensors all = both.pullback({blank(both.outputs[0].shape())});
  Tensors chosen;
  for (const size_t i : wanted) chosen.push_back(all[i]);
  return explain(chosen).kernels;
}

int64_t count_of(const std::vector<KernelInfo>& kernels, std::string_view kind) {
  return std::ranges::count(kernels, kind, &KernelInfo::kind);
}

int64_t product_flops(const std::vector<KernelInfo>& kernels) {
  int64_t flops = 0;
  for (const KernelInfo& kernel : kernels) flops += kernel.kind == "matmul" ? kernel.flops : 0;
  return flops;
}

/// How many tensors of at least `size` elements the kernels write.
int64_t large_writes(const std::vector<KernelInfo>& kernels, int64_t size) {
  int64_t count = 0;
  for (const KernelInfo& kernel : kernels) {
    count += std::ranges::count_if(
        kernel.writes, [&](const OperandInfo& x) { return elements_in(x.shape) >= size; });
  }
  return count;
}

TEST(BackwardKernels, OfAStridedConvolutionDoNoMoreWorkThanItDoes) {
  const Tensors inputs{blank({16, 32, 56, 56}), blank({32, 32, 3, 3})};
  const auto fn = [](const Tensors& x) { return conv(x[0], x[1], {{2, 2}, {1, 1}}); };
  const auto forward = static_cast<double>(product_flops(explain({fn(inputs)}).kernels));

  const std::vector<KernelInfo> for_input = backward(fn, inputs);
  EXPECT_EQ(count_of(for_input, "matmul"), 4);
  EXPECT_NEAR(product_flops(for_input), forward, forward / 100);

  const std::vector<KernelInfo> for_filters = backward(fn, inputs, {1});
  EXPECT_THAT(for_filters.front().name, ::testing::StartsWith("matmul_split_k"));
  EXPECT_NEAR(product_flops(for_filters), forward, forward / 20);
  EXPECT_EQ(large_writes(for_filters, inputs[0].size()), 0);
}

TEST(BackwardKernels, OfRowsAndPoolsTakeFewPasses) {
  const Tensor rows = blank({512, 256});
  const Tensor labels = blank({512, 1}, DType::I64);
  EXPECT_EQ(backward([](const Tensors& x) { return softmax(x[0]); }, {rows}).size(), 1);
  // One of these is the forward pass.
  EXPECT_EQ(backward([](const Tensors& x) { return layer_norm(x[0]); }, {rows}).size(), 2);
  const auto picked = [&](const Tensors& x) {
    return take_along_axis(log_softmax(x[0]), labels, 1);
  };
  EXPECT_LE(backward(picked, {rows}).size(), 4);
  EXPECT_LE(large_writes(backward(picked, {rows}), rows.size()), 2);
  const auto pool = [](const Tensors& x) { return max_pool(x[0], {3, 3}, {{2, 2}, {1, 1}}); };
  EXPECT_EQ(backward(pool, {blank({8, 16, 32, 32})}).size(), 2);
}

TEST(BackwardKernels, OfABatchNormShareTwoSums) {
  const auto fn = [](const Tensors& x) { return layer_norm(x[0], {0, 2}) * x[1] + x[2]; };
  const auto kernels =
      backward(fn, {blank({64, 16, 2048}), blank({16, 1}), blank({16, 1})}, {0, 1, 2});
  EXPECT_LE(count_of(kernels, "reduce"), 8);  // Mean, variance and those two, in two passes each.
  EXPECT_EQ(large_writes(kernels, 64 * 16 * 2048), 1);
}

TEST(BackwardKernels, OfAttentionAreFiveProducts) {
  const Shape shape{8, 4, 128, 64};
  const auto fn = [](const Tensors& x) { return attention(x[0], x[1], x[2], {.causal = true}); };
  EXPECT_EQ(count_of(backward(fn, {blank(shape), blank(shape), blank(shape)}, {0, 1, 2}), "matmul"),
            5);
}

TEST(BackwardKernels, OfAnEmbeddingNeedNoFullSort) {
  const Tensor tokens = blank({16, 256}, DType::I64);
  EXPECT_LE(backward([&](const Tensors& x) { return take(x[0], tokens, 0); }, {blank({50000, 16})})
                .size(),
            17);
}

TEST(BackwardKernels, UpdateAParameterAndItsMomentsTogetherAndInPlace) {
  // WebGPU's default of eight bindings is too few for one kernel.
  const Device device = Device::open("vulkan");
  const Tensor weight = blank({64, 48}, DType::F32, device);
  const Tensor decay = blank({64}, DType::F32, device);
  const nn::BatchNorm norm(32, {}, device);
  NamedTensors parameters = norm.parameters();
  parameters.insert({{"matrix", weight}, {"decay", decay}});
  optim::AdamW adam(parameters);
  const auto step = compile([&](const Tensor& x) {
    const auto loss = [&] { return sum(exp(norm(matmul(x, transpose(weight))) * decay)); };
    adam.step(grad(loss, parameters));
  });
  std::vector<int> updates;
  for (const KernelInfo& kernel : step.explain(blank({4, 32, 48}, DType::F32, device)).kernels) {
    int in_place = 0;
    for (const OperandInfo& written : kernel.writes) {
      EXPECT_FALSE(written.buffer.starts_with("result")) << kernel.name;
      if (written.buffer.starts_with("input") && elements_in(written.shape) == weight.size())
        ++in_place;
    }
    if (in_place > 0) updates.push_back(in_place);
  }
  EXPECT_THAT(updates, ::testing::ElementsAre(3));
}

}  // namespace
}  // namespace weft::testing
