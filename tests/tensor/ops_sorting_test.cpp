#include <gmock/gmock.h>

#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

/// Int32 indices from `-extent` up to `extent`.
Tensor random_indices(Cases& c, const Shape& shape, int extent) {
  const Tensor whole = astype(floor(c.random(shape) * extent), DType::I32);
  return Tensor(whole.to_array(), c.device());
}

TEST(SortOps, EveryType) {
  compare_with_cpu([](Cases& c) {
    const auto check = [&](DType dtype) {
      c.note(std::string(name_of(dtype)));
      const Tensor x = c.special(dtype);
      c.check(argsort(concat({x, x})));
    };
    for (const DType dtype : kIntegerTypes) check(dtype);
    for (const DType dtype : kFloatTypes) check(dtype);
    c.check(sort(c.random({46}, DType::Bool)));
  });
}

TEST(SortOps, AxesAndDirections) {
  compare_with_cpu([](Cases& c) {
    c.check(sort(c.random({3, 7, 4}), 1), kExact);
    c.check(argsort(c.special(DType::F32), 0, true));
    c.check(argsort(c.random({5, 1})));
    c.check(sort(c.random({5, 0})), kExact);
    c.check(sort(c.random({0, 5})), kExact);
  });
}

TEST(SortOps, LongAxes) {
  compare_with_cpu([](Cases& c) {
    // Half are NaN, and the rest have many ties.
    c.check(argsort(floor(sqrt(c.random({3, 2053})) * 100), -1, true));
  });
}

TEST(SortOps, TopK) {
  compare_with_cpu([](Cases& c) {
    const Tensor logits = floor(c.random({2, 50021}) * 5000);
    const auto [values, indices] = top_k(logits, 50);
    c.check(values, kExact);
    c.check(indices);
    c.check(top_k(c.special(DType::F32), 1, 0, false).indices);
    c.check(top_k(c.random({13, 4}, DType::I64), 3, 0, false).values);
    c.check(top_k(logits, 0).indices);
  });
}

TEST(ScatterOps, FewUpdates) {
  compare_with_cpu([](Cases& c) {
    const Tensor at = random_indices(c, {11, 3}, 7);
    const auto check = [&](DType dtype, PutMode mode) {
      c.note(std::string(name_of(dtype)));
      c.check(put_along_axis(c.random({7, 3}, dtype), at, c.random({11, 3}, dtype), 0, mode));
    };
    check(DType::F32, PutMode::Replace);
    check(DType::Bool, PutMode::Replace);
    check(DType::F16, PutMode::Add);
    check(DType::I8, PutMode::Multiply);
    check(DType::I64, PutMode::Min);
    check(DType::BF16, PutMode::Max);
    c.check(put_along_axis(c.random({1}), zeros({2}, DType::U8, c.device()), 5, 0), kExact);
    c.check(put_along_axis(c.random({4}), c.random({0}, DType::I64), 5, 0), kExact);
  });
}

TEST(ScatterOps, ManyUpdates) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({2, 5003});
    const Tensor values = c.random({2, 499});
    // One row's indices are spread out, and the other's pile up.
    const Tensor at = concat({random_indices(c, {1, 499}, 5003), random_indices(c, {1, 499}, 2)});
    c.check(put_along_axis(x, at, values, 1), kExact);
    c.check(put_along_axis(x, at, values, 1, PutMode::Add));
  });
}

TEST(ScatterOps, AnIndexOutOfRangeIsAnError) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({2, 3});
    for (const int64_t index : {int64_t{3}, int64_t{-4}, int64_t{1} << 32}) {
      const Tensor at = c.given<int64_t>({2, 1}, {index, 0});
      EXPECT_THAT([&] { label(put_along_axis(x, at, 1, 1), "marks").to_array(); },
                  ::testing::ThrowsMessage<Error>(::testing::ContainsRegex("marks.*out of range")));
    }
    c.check(put_along_axis(x, c.given<int64_t>({2, 1}, {2, -3}), 1, 1), kExact);
  });
}

// The cases above trust `cpu`; this holds it to known answers.
TEST(SortOps, KnownAnswers) {
  using ::testing::ElementsAre;
  Cases c(cpu_device());
  const Tensor x = c.given<float>({6}, {kNan, 0, 2, -0.0F, -kInf, 2});
  EXPECT_THAT(argsort(x).to_vector<int64_t>(), ElementsAre(4, 1, 3, 2, 5, 0));
  EXPECT_THAT(argsort(x, 0, true).to_vector<int64_t>(), ElementsAre(0, 2, 5, 1, 3, 4));
  EXPECT_THAT(top_k(x, 2, 0, false).values.to_vector<float>(), ElementsAre(-kInf, 0));

  const auto put = [&](PutMode mode) {
    return put_along_axis(c.given<int32_t>({3}, {1, 2, 3}), c.given<int32_t>({3}, {-1, 0, 2}),
                          c.given<int32_t>({3}, {7, 0, 5}), 0, mode)
        .to_vector<int32_t>();
  };
  EXPECT_THAT(put(PutMode::Replace), ElementsAre(0, 2, 5));
  EXPECT_THAT(put(PutMode::Add), ElementsAre(1, 2, 15));
  EXPECT_THAT(put(PutMode::Multiply), ElementsAre(0, 2, 105));
  EXPECT_THAT(put(PutMode::Min), ElementsAre(0, 2, 3));
  EXPECT_THAT(put(PutMode::Max), ElementsAre(1, 2, 7));
}

}  // namespace
}  // namespace weft::testing
