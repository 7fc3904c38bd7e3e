#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

TEST(ViewOps, Transposes) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({3, 4, 8});
    c.check(transpose(x), kExact);
    c.check(transpose(x, {1, 0, 2}), kExact);
    c.check(transpose(x, {0, 2, 1}), kExact);
    c.check(transpose(c.random({67, 129})), kExact);
    c.check(transpose(c.random({2, 3, 2, 3, 2, 3}), {4, 2, 0, 5, 3, 1}), kExact);
  });
}

TEST(ViewOps, Slices) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({9, 64});
    c.check(slice(x, 0, 2, 5), kExact);  // Aligned for a sub-buffer.
    c.check(slice(x, 1, 1, 61), kExact);
    c.check(slice(x, 1, 4, 12), kExact);
    c.check(slice(x, 1, -2, kOpen, -3), kExact);
    c.check(slice(reshape(x, {-1}), 0, 3, 11), kExact);
    c.check(slice(x, 0, 4, 4), kExact);
    c.check(flip(x), kExact);
    for (const Tensor& piece : split(exp(x), 3)) c.check(piece);
  });
}

TEST(ViewOps, RealizedSlicesFeedLaterPlans) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({4, 64});
    const Tensor rows = slice(x, 0, 1, 3);
    const Tensor same = reshape(x, {2, 2, 64});
    realize({rows, same});
    c.check(rows * same);
    c.check(slice(rows, 0, 1, 2), kExact);
  });
}

TEST(ViewOps, PaddingComesAfterItsProducer) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({3, 6});
    c.check(pad(exp(x), {{1, 2}, {1, 1}}));
    c.check(exp(pad(x, {{0, 0}, {4, 2}}, -1)));
    c.check(pad(1 / x, {{0, 1}, {0, 0}}, std::numeric_limits<float>::infinity()));
    c.check(pad(pad(x, {{1, 0}, {0, 1}}, 7) + 1, {{1, 1}, {1, 0}}, 9));
    c.check(sum(pad(cos(x), {{2, 2}, {2, 2}}), 1));
    c.check(pad(sum(x, 1) + 1, {{2, 3}}));
    c.check(slice(pad(x, {{4, 0}, {0, 0}}, 3), 0, 0, 2), kExact);
    c.check(pad(c.random({0, 2}), {{1, 1}, {0, 1}}, 5), kExact);
  });
}

TEST(ViewOps, Concatenation) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({3, 4});
    c.check(concat({x, exp(x), c.random({0, 4}), c.random({1, 4})}));
    c.check(concat({c.random({3, 1}), x, c.random({3, 3})}, 1), kExact);
    c.check(concat({x, -x}, 1) * c.random({8}));
    c.check(stack({x, x * x}, -1));
    c.check(concat({sum(x, 0), max(x, 1), ones({2}, DType::F32, c.device())}));
    c.check(slice(concat({x, c.random({3, 4})}, 1), 1, 6, 1, -2), kExact);
    std::vector<Tensor> many;
    for (int i = 0; i < 40; ++i) many.push_back(c.random({2, 1 + i % 3}));
    c.check(concat(many, 1), kExact);
  });
}

TEST(ViewOps, Chains) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({4, 6, 10});
    c.check(reshape(transpose(reshape(transpose(x), {15, 16})), {5, -1}), kExact);
    c.check(reshape(broadcast_to(unsqueeze(x, 1), {4, 3, 6, 10}), {9, 80}), kExact);
    c.check(flip(reshape(pad(slice(x, 2, 1, kOpen, 2), {{0, 0}, {1, 0}, {1, 2}}), {14, 16}), 1),
            kExact);
    const Tensor square = reshape(slice(x, 2, 0, 6), {12, 12});
    c.check(exp(square) + transpose(exp(square)));
    c.check(transpose(contiguous(transpose(x) * 2)) + x);
  });
}

TEST(ViewOps, RepeatedShuffles) {
  compare_with_cpu([](Cases& c) {
    Tensor x = c.random({6, 35});
    for (int i = 0; i < 12; ++i) x = reshape(transpose(x), {i % 2 == 0 ? 10 : 6, -1});
    c.check(x, kExact);
    Tensor row = c.random({64});
    for (int i = 0; i < 24; ++i) row = (slice(row, 0, 1, kOpen) + slice(row, 0, 0, -1)) * 0.5;
    c.check(row);
  });
}

TEST(ViewOps, PackedAndWideTypes) {
  compare_with_cpu([](Cases& c) {
    for (const DType dtype : {DType::Bool, DType::I8, DType::BF16, DType::I64}) {
      const Tensor x = c.random({5, 7}, dtype);
      c.check(concat({transpose(x), pad(flip(slice(x, 1, 1, 4), 0), {{1, 1}, {0, 0}}, true)}, 1),
              kExact);
      c.check(slice(x, 0, 1, 4), kExact);
    }
  });
}

TEST(IndexingOps, Take) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({5, 6, 8});
    const Tensor indices = c.given<int64_t>({2, 3}, {4, 0, -1, -5, 2, 2});
    for (const int axis : {0, 1, 2}) c.check(take(x, indices, axis), kExact);
    c.check(take(x, c.given<int32_t>({}, {3}), 1), kExact);
    c.check(take(x, c.random({0}, DType::I32), 0), kExact);
    c.check(take(c.random({101, 3}, DType::F16), c.random({7}, DType::U8), 0), kExact);
    c.check(take(c.random({101}, DType::I8), c.random({9}, DType::I16), 0));
    c.check(take(c.special(DType::I64), indices, 0));
  });
}

TEST(IndexingOps, TakeAmongOtherOps) {
  compare_with_cpu([](Cases& c) {
    const Tensor table = c.random({101, 16});
    const Tensor ids = c.random({2, 5}, DType::I64);
    const Tensor positions = arange(5, DType::I64, c.device());
    c.check(layer_norm(take(table, ids, 0) + take(table, positions, 0)));
    c.check(take(exp(transpose(table)), take(c.random({101}, DType::I32), ids, 0), 1));
    c.check(take_along_axis(table, argmax(table, 1, true), 1), kExact);
    c.check(take_along_axis(table, c.random({3, 16}, DType::I32), 0), kExact);
    // Padding reads no index, so its zeros cannot become one that is out of range.
    c.check(pad(take(table, c.given<int32_t>({2}, {1000, 1001}) - 1000, 0), {{2, 2}, {0, 0}}));
  });
}

}  // namespace
}  // namespace weft::testing
