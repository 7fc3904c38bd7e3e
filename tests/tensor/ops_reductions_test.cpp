#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

/// Rows with a NaN, with infinities, with ties, and with nothing but minus infinity.
Tensor awkward_rows(Cases& c) {
  return c.given<float>({5, 3}, {1, kNan, 2, kInf, -kInf, 0, 3, 3, -1, -kInf, -kInf, -kInf,  //
                                 -kInf, 1e4, 1e4});
}

TEST(ReductionOps, EachSetOfAxes) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({5, 12, 7});
    for (const Axes& axes : {Axes{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}, Axes()}) {
      c.check(sum(x, axes));
    }
  });
}

TEST(ReductionOps, EachKind) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({6, 40});
    c.check(prod(x * 0.5 + 1, 1));
    c.check(mean(x, 0, true));
    c.check(var(x + 100, 1));
    c.check(min(x, 1), kExact);
    c.check(max(x - 5, 0));
    c.check(argmin(x, 0));
    c.check(argmax(x));
    c.check(all(x > -0.95, 1));
    c.check(any(x > 0.9, 0));
  });
}

TEST(ReductionOps, SpecialValues) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = awkward_rows(c);
    c.check(sum(x, 1));
    c.check(min(x, 1));
    c.check(max(x, 1));
    c.check(argmax(x, 1));
    c.check(cumsum(x, 1));
    c.check(max(concat({c.random({3000}), c.given<float>({1}, {kNan}), c.random({999})})));
  });
}

TEST(ReductionOps, OtherTypes) {
  compare_with_cpu([](Cases& c) {
    for (const DType dtype : {DType::I8, DType::U32, DType::I64, DType::U64}) {
      const Tensor x = c.special(dtype);
      c.check(sum(x));
      c.check(max(x) - min(x));
    }
    c.check(prod(c.random({3, 30}, DType::I32) | 1, 1));
    c.check(max(c.random({7, 300}, DType::U8), 1));
    c.check(sum(c.random({1000}, DType::Bool)));
    // In 16 bits, these sums would stop growing.
    c.check(sum(abs(c.random({3, 9000}, DType::F16)), 1));
    c.check(mean(abs(c.random({2000, 5}, DType::BF16)), 0));
  });
}

TEST(ReductionOps, LargeAndTiny) {
  compare_with_cpu([](Cases& c) {
    c.check(sum(c.random({1'000'003})), kLongSum);
    c.check(argmax(c.random({2, 70'001}), 1));
    c.check(sum(c.random({70'001, 3}), 0), kLongSum);
    c.check(sum(c.random({300, 512}), 0));
    c.check(max(c.random({70'001, 2}), 1), kExact);
    c.check(mean(c.random({2, 24, 7, 7}), {2, 3}));
    c.check(sum(c.random({1, 1})));
    c.check(sum(c.random({})));
    c.check(sum(c.random({3, 0}), 1));
    c.check(prod(c.random({0})));
    c.check(mean(c.random({0, 2}), 0));
    c.check(max(c.random({0, 3}), 1));
  });
}

TEST(ReductionOps, AmongOtherOps) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({12, 12});
    c.check(sqrt(sum(x * x, 1)) + c.random({12}));
    c.check(x - mean(x, 1));  // Row means, subtracted along columns.
    c.check(x / sum(abs(x), 1, true) - max(x, 0, true));
    c.check(max(sum(reshape(transpose(x), {4, 9, 4}), 1), 0));
    c.check(sum(broadcast_to(c.random({12, 1}), {12, 50}), 1));
    c.check(sum(arange(100'000, DType::I64, c.device())));
  });
}

TEST(ScanOps, SumsAndProducts) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({4, 37, 3});
    for (const int axis : {0, 1, 2}) c.check(cumsum(x, axis));
    c.check(flip(cumsum(flip(exp(x), 1), 1), 1) * 2);
    c.check(cumprod(x * 0.1 + 1, 1));
    c.check(cumsum(abs(c.random({2, 5000})), 1));
    c.check(cumsum(c.random({100'003}, DType::I32), 0));
    c.check(cumsum(c.special(DType::I64), 0));
    c.check(cumsum(c.random({3, 301}, DType::Bool), 1));
    c.check(cumsum(c.random({3, 7}, DType::F16), 1));
    c.check(cumsum(c.random({2, 0}), 1));
  });
}

TEST(ScanOps, LongRowsAreScannedInParts) {
  compare_with_cpu([](Cases& c) {
    c.check(cumsum(abs(c.random({2, 70'001, 3})), 1));
    c.check(cumprod(c.random({65'536}, DType::I32) | 1, 0));
  });
}

TEST(NormalisingOps, Softmax) {
  compare_with_cpu([](Cases& c) {
    // Long rows are scaled up, or their tiny results would pass whatever they were.
    for (const int64_t length : {1, 5, 128, 1001, 50'257}) {
      c.check(softmax(c.random({3, length}) * 5) * length);
    }
    const Tensor x = c.random({4, 9, 6});
    c.check(softmax(x * 100, 1));
    c.check(softmax(x, {0, 2}));
    c.check(log_softmax(x * 100));
    c.check(softmax(awkward_rows(c)));
    c.check(softmax(c.random({5, 7}, DType::F16)));
    c.check(softmax(c.random({0, 4})));
  });
}

TEST(NormalisingOps, LayerNorm) {
  compare_with_cpu([](Cases& c) {
    for (const int64_t length : {1, 7, 384, 5000}) {
      c.check(layer_norm(c.random({3, length})) * c.random({length}) + c.random({length}));
    }
    const Tensor x = c.random({2, 6, 5, 4});
    const Tensor residual = x + c.random({2, 6, 5, 4});
    c.check(residual);
    c.check(layer_norm(residual, {2, 3}));
    c.check(layer_norm(x, 1, 0.5));
    // The mean is rounded to about 1e-4 here; the mean of squares would lose every digit.
    c.check(layer_norm(c.random({2, 64}) + 1000), 1e-3);
    c.check(layer_norm(c.random({3, 33}, DType::F16)));
  });
}

}  // namespace
}  // namespace weft::testing
