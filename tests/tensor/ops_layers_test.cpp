#include "base/text.h"
#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

void check_products(const std::vector<std::pair<Shape, Shape>>& shapes,
                    std::optional<double> tolerance = {}) {
  compare_with_cpu([&](Cases& c) {
    for (const auto& [left, right] : shapes) {
      c.note(list_of(left) + " by " + list_of(right));
      const Tensor a = c.random(left);
      c.check(matmul(a, c.random(right)), tolerance);
    }
  });
}

TEST(MatMulOps, TilesAndTheirEdges) {
  check_products({{{128, 64}, {64, 128}},
                  {{67, 31}, {31, 131}},
                  {{132, 20}, {20, 68}},
                  {{1030, 16}, {16, 1028}},
                  {{2, 3}, {3, 2}},
                  {{33, 1}, {1, 17}}});
}

TEST(MatMulOps, Vectors) {
  check_products({{{300}, {300}},
                  {{1, 256}, {256, 100}},
                  {{101, 257}, {257}},
                  {{37}, {3, 37, 5}},
                  {{3, 128}, {128, 260}}});
}

TEST(MatMulOps, Batches) {
  check_products({{{3, 33, 16}, {3, 16, 40}},
                  {{2, 5, 24}, {24, 36}},
                  {{17, 9}, {3, 9, 20}},
                  {{2, 1, 7, 8}, {3, 8, 5}},
                  {{70'000, 2, 2}, {70'000, 2, 2}}});
}

TEST(MatMulOps, LongInnerAxis) {
  check_products({{{3, 20'011}, {20'011, 5}}, {{32, 4096}, {4096, 64}}, {{49, 2309}, {2309, 35}}},
                 kLongSum);
}

TEST(MatMulOps, Empty) {
  check_products({{{3, 0}, {0, 4}}, {{0, 3}, {3, 4}}, {{0, 2, 3}, {3, 4}}});
}

TEST(MatMulOps, ViewsAsOperands) {
  compare_with_cpu([](Cases& c) {
    const Tensor a = c.random({48, 48});
    const Tensor b = c.random({48, 48});
    c.check(matmul(transpose(a), b));
    c.check(matmul(a, transpose(b)));
    c.check(transpose(matmul(transpose(a), transpose(a))));
    c.check(matmul(slice(a, 1, 1, 44), pad(slice(b, 0, 0, 40), {{1, 2}, {0, 3}})));
    c.check(matmul(slice(a, 0, 5, 6), transpose(b)));
  });
}

TEST(MatMulOps, AmongOtherOps) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({35, 21});
    const Tensor w = c.random({21, 36});
    // The tail of the inner axis must count as zero, not as exp(0).
    c.check(matmul(exp(x), cos(w)));
    const Tensor hidden = matmul(x, w) + c.random({36});
    c.check(hidden);
    c.check(matmul(gelu(hidden), transpose(w)) + x);
    c.check(transpose(reshape(matmul(x, w * 2), {5, 7, 3, 12}), {0, 2, 1, 3}));
    c.check(matmul(x, -w) > 0);
    // However the inner axis is split, the bias and the relu apply once.
    const Tensor wide = c.random({16, 4096});
    c.check(relu(matmul(wide, c.random({4096, 32})) + 3), kLongSum);
  });
}

TEST(MatMulOps, InfinityStaysInItsRow) {
  compare_with_cpu([](Cases& c) {
    const Tensor a = pad(c.random({32, 19}), {{1, 0}, {0, 0}}, kInf);
    c.check(matmul(contiguous(a), abs(c.random({19, 33}))));
  });
}

TEST(MatMulOps, OtherTypes) {
  compare_with_cpu([](Cases& c) {
    for (const DType dtype : {DType::F16, DType::BF16, DType::I8, DType::I32}) {
      const Tensor a = c.random({33, 50}, dtype);
      c.check(matmul(a, c.random({50, 35}, dtype)));
    }
    const Tensor a = c.random({32, 64}, DType::F16);
    c.check(matmul(a, c.random({64, 64}, DType::F16)));
    c.check(matmul(c.special(DType::I64), c.special(DType::I64)));
  });
}

struct ConvCase {
  Shape input;
  Shape weights;
  ConvOptions options;
  DType dtype = DType::F32;
};

void check_convolutions(const std::vector<ConvCase>& table) {
  compare_with_cpu([&](Cases& c) {
    for (const auto& [input, weights, options, dtype] : table) {
      c.note(list_of(input) + " with " + list_of(weights));
      const Tensor x = c.random(input, dtype);
      c.check(conv(x, c.random(weights, dtype), options));
    }
  });
}

TEST(ConvOps, Dense) {
  check_convolutions({
      {{2, 8, 12, 12}, {16, 8, 3, 3}, {.padding = {1, 1}}},
      {{1, 3, 23, 19}, {10, 3, 7, 7}, {.strides = {2, 2}, .padding = {3, 3}}},
      {{2, 16, 7, 7}, {24, 16, 1, 1}, {}},
      {{1, 5, 13, 11}, {7, 5, 3, 2}, {.strides = {1, 3}, .padding = {2, 0}, .dilations = {2, 3}}},
      {{1, 3, 16, 16}, {12, 3, 8, 8}, {.strides = {8, 8}}},
      {{3, 1, 5, 5}, {1, 1, 5, 5}, {}},
      {{1, 4, 9, 9}, {6, 4, 3, 3}, {.padding = {1, 1}}, DType::F16},
      {{0, 3, 5, 5}, {2, 3, 3, 3}, {}},
  });
}

TEST(ConvOps, GroupedAndDepthwise) {
  check_convolutions({
      {{2, 12, 9, 8}, {18, 4, 3, 3}, {.padding = {1, 1}, .groups = 3}},
      {{2, 16, 10, 10}, {16, 1, 3, 3}, {.padding = {1, 1}, .groups = 16}},
      {{1, 7, 11, 9}, {7, 1, 5, 5}, {.strides = {2, 2}, .padding = {2, 2}, .groups = 7}},
      {{1, 4, 9, 9}, {12, 1, 3, 3}, {.dilations = {2, 2}, .groups = 4}},
  });
}

TEST(ConvOps, OneAndThreeAxes) {
  check_convolutions({
      {{2, 6, 41}, {9, 6, 5}, {.strides = {2}, .padding = {4}}},
      {{1, 8, 17}, {8, 1, 4}, {.padding = {3}, .groups = 8}},
      {{1, 3, 5, 6, 7}, {4, 3, 2, 3, 3}, {.strides = {1, 2, 1}, .padding = {1, 0, 1}}},
  });
}

TEST(ConvOps, ResidualBlock) {
  compare_with_cpu([](Cases& c) {
    const auto weights = [&](const Shape& shape) { return c.random(shape) * 0.2; };
    const Tensor x = c.random({2, 8, 10, 10});
    const Tensor wide = conv(sigmoid(x), weights({16, 8, 3, 3}), {.padding = {1, 1}});
    const Tensor active = clip(wide + c.random({16, 1, 1}), 0, 6);
    const Tensor mixed = conv(active, weights({16, 1, 3, 3}), {.padding = {1, 1}, .groups = 16});
    const Tensor block = relu(conv(mixed, weights({8, 16, 1, 1})) + x);
    c.check(mean(max_pool(block, {2, 2}), {2, 3}));
    c.check(block);
  });
}

TEST(PoolOps, MaximumAndAverage) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({2, 4, 11, 12});
    c.check(max_pool(x, {2, 2}), kExact);
    // All below zero, so that padding with zeros would show.
    c.check(max_pool(x - 2, {3, 3}, {.strides = {2, 2}, .padding = {1, 1}}));
    c.check(max_pool(x, {2, 3}, {.strides = {1, 1}, .dilations = {3, 2}}), kExact);
    c.check(avg_pool(x, {3, 3}, {.strides = {1, 2}, .padding = {1, 1}}));
    c.check(avg_pool(x, {11, 12}));
    c.check(max_pool(c.random({1, 3, 13}, DType::I8), {3}, {.padding = {1}}));
    c.check(avg_pool(c.random({1, 2, 4, 5, 6}, DType::F16), {2, 2, 3}));
  });
}

struct AttentionCase {
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t width;
  bool causal = false;
  DType dtype = DType::F32;
};

TEST(AttentionOps, Sizes) {
  const std::vector<AttentionCase> table{
      {64, 64, 32, 32},      {37, 131, 64, 64},  {5, 3, 7, 9},
      {1, 300, 64, 64},      {9, 20, 160, 8},    {70, 70, 16, 16, true},
      {3, 40, 16, 16, true}, {6, 2, 8, 8, true}, {17, 33, 16, 16, true, DType::F16},
      {0, 4, 8, 8},          {4, 0, 8, 8},
  };
  compare_with_cpu([&](Cases& c) {
    for (const auto& [queries, keys, depth, width, causal, dtype] : table) {
      c.note(list_of(Shape{queries, keys, depth, width}));
      const Tensor q = c.random({2, 2, queries, depth}, dtype);
      const Tensor k = c.random({2, 2, keys, depth}, dtype);
      c.check(attention(q, k, c.random({2, 2, keys, width}, dtype), {.causal = causal}));
    }
  });
}

TEST(AttentionOps, ScoresSurviveTheArithmeticOfAMask) {
  compare_with_cpu([](Cases& c) {
    const Tensor scores = sum(c.random({6, 7, 8}) * c.random({6, 7, 8}), -1) * 0.3;
    const Tensor keep = astype(c.random({6, 7}, DType::Bool), DType::F32);
    c.check(scores + (1 - keep) * std::numeric_limits<float>::lowest());
    c.check(scores + (keep - 1) * 1e9);
    c.check(scores + (keep * 0x1p30 - 0x1p30));
  });
}

TEST(AttentionOps, MasksAndViews) {
  compare_with_cpu([](Cases& c) {
    constexpr int64_t kLength = 45;
    const auto heads = [](const Tensor& x) {
      return swap_axes(reshape(x, {2, kLength, 3, 8}), 1, 2);
    };
    const std::vector<Tensor> parts = split(c.random({2, kLength, 72}), 3, -1);
    const Tensor q = heads(parts[0]);
    const Tensor k = heads(parts[1]);
    const Tensor v = heads(parts[2]);
    const Tensor positions = arange(kLength, DType::I32, c.device());
    // The first batch hides a long run of leading keys, and the second hides them all.
    const Tensor seen = positions >= c.given<int32_t>({2, 1, 1, 1}, {40, kLength});
    c.check(attention(q, k, v, {.mask = seen}));
    c.check(attention(q, k, v, {.mask = where(seen, 0, -kInf)}));
    c.check(attention(q, k, v, {.mask = where(seen, 0, std::numeric_limits<float>::lowest())}));
    c.check(attention(q, k, v, {.mask = c.random({3, kLength, kLength}), .causal = true}));
    // Scores reach 200, where exp overflows, and where their own rounding is about 1e-5.
    c.check(attention(q, k, v, {.scale = 60}), 1e-4);
    const Tensor shared = attention(q, slice(k, 1, 0, 1), slice(v, 1, 0, 1));
    c.check(reshape(swap_axes(shared, 1, 2), {2, kLength, 24}) + parts[0]);
  });
}

}  // namespace
}  // namespace weft::testing
