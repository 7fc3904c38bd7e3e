#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

std::vector<DType> all_types() {
  std::vector<DType> types{DType::Bool, DType::F64};
  types.insert(types.end(), kIntegerTypes.begin(), kIntegerTypes.end());
  types.insert(types.end(), kFloatTypes.begin(), kFloatTypes.end());
  return types;
}

/// Runs `list` for each of `types`, on operands that pair every special value with every other.
template <typename Types>
void on_special_pairs(const Types& types, void (*list)(Cases&, const Tensor&, const Tensor&)) {
  for (const DType dtype : types) {
    const auto cases = [&](Cases& c) {
      c.note(std::string(name_of(dtype)));
      list(c, unsqueeze(c.special(dtype), 1), c.special(dtype));
    };
    compare_with_cpu(cases, Packing::Stacked);
  }
}

void check_ordering(Cases& c, const Tensor& a, const Tensor& b) {
  c.check(a == b);
  c.check(a != b);
  c.check(a < b);
  c.check(a <= b);
  c.check(a > b);
  c.check(a >= b);
  c.check(minimum(a, b), kExact);
  c.check(maximum(a, b), kExact);
  c.check(where(a < b, b, a), kExact);
}

void check_arithmetic(Cases& c, const Tensor& a, const Tensor& b) {
  c.check(a + b);
  c.check(a - b);
  c.check(a * b);
  c.check(fmod(a, b));
  c.check(remainder(a, b));
}

void check_bits(Cases& c, const Tensor& a, const Tensor& b) {
  c.check(a & b);
  c.check(a | b);
  c.check(a ^ b);
  c.check(~a & b);
}

TEST(ElementwiseOps, FloatPairs) {
  on_special_pairs(kFloatTypes, [](Cases& c, const Tensor& a, const Tensor& b) {
    check_ordering(c, a, b);
    check_arithmetic(c, a, b);
    c.check(a / b);
    if (a.dtype() == DType::F32) {
      c.check(floor_divide(a, b));
      // The logarithm's error is multiplied by as much as 128.
      c.check(pow(a, b), 1e-4);
    } else {
      c.check(pow(a, b));
    }
  });
}

TEST(ElementwiseOps, IntegerPairs) {
  on_special_pairs(kIntegerTypes, [](Cases& c, const Tensor& a, const Tensor& b) {
    check_ordering(c, a, b);
    check_arithmetic(c, a, b);
    check_bits(c, a, b);
    c.check(floor_divide(a, b));
    c.check(pow(a, b));
    c.check(left_shift(a, b));
    c.check(right_shift(a, b));
    c.check(-a ^ b);
    c.check(abs(a) ^ b);
    // These see whether the inner result wrapped.
    c.check(a + b < a);
    c.check(right_shift(a * b, 1));
  });
}

TEST(ElementwiseOps, BoolPairs) {
  on_special_pairs(std::array{DType::Bool}, [](Cases& c, const Tensor& a, const Tensor& b) {
    check_ordering(c, a, b);
    check_bits(c, a, b);
  });
}

void check_float_functions(Cases& c, const Tensor& x) {
  c.check(-x, kExact);
  c.check(abs(x), kExact);
  c.check(floor(x), kExact);
  c.check(ceil(x), kExact);
  c.check(round(x), kExact);
  c.check(relu(x), kExact);
  c.check(exp(x));
  c.check(log(x));
  c.check(sqrt(x));
  c.check(sin(x));
  c.check(cos(x));
  c.check(tanh(x));
  c.check(erf(x));
  c.check(sigmoid(x));
  c.check(gelu(x));
  c.check(is_nan(x));
  c.check(is_inf(x));
}

TEST(ElementwiseOps, FloatFunctionsOfSpecialValues) {
  for (const DType dtype : kFloatTypes) {
    compare_with_cpu([&](Cases& c) { check_float_functions(c, c.special(dtype)); },
                     Packing::Stacked);
  }
}

TEST(ElementwiseOps, FloatFunctionsOfVectors) {
  compare_with_cpu([](Cases& c) { check_float_functions(c, c.random({64, 64}) * 8); },
                   Packing::Stacked);
}

TEST(ElementwiseOps, SmallResultsKeepTheirRelativePrecision) {
  const auto cases = [](Cases& c) {
    const Tensor x = c.given<float>({6}, {1e-30F, -1e-12F, 1e-6F, 1e-3F, -0.02F, 0.3F});
    c.check(tanh(x) / x);
    c.check(erf(x) / x);
    c.check(sin(x) / x);
  };
  compare_with_cpu(cases, Packing::Stacked);
}

TEST(ElementwiseOps, RepresentableQuotientsAndRootsAreExact) {
  compare_with_cpu([](Cases& c) {
    constexpr int64_t kCount = 255;
    std::vector<float> factors;
    std::vector<float> products;
    for (int a = 1; a <= kCount; ++a) {
      factors.push_back(static_cast<float>(a));
      for (int b = 1; b <= kCount; ++b) products.push_back(static_cast<float>(a * b));
    }
    const Tensor table = c.given({kCount, kCount}, products);
    const Tensor divisors = c.given({kCount}, factors);
    c.check(table / divisors, kExact);
    c.check(table / -divisors, kExact);
    c.check(floor(table / 49), kExact);
    c.check(ceil(table / 7), kExact);
    c.check(floor(sqrt(table)), kExact);
    c.check(ceil(sqrt(table)), kExact);
  });
}

TEST(ElementwiseOps, ConstantOperandsKeepSpecialValues) {
  const auto cases = [](Cases& c) {
    const Tensor x = c.special(DType::F32);
    c.check(x * 0);
    c.check(x - x);
    c.check(x / x);
    c.check(x / 0);
    c.check(0 / x);
    c.check(-0.0F * x);
    c.check(x + std::numeric_limits<float>::infinity());
    c.check(maximum(x, std::numeric_limits<float>::quiet_NaN()));
    c.check(clip(x, -1, 6));
    c.check(x == x);
    c.check(~(x < 1));
    for (const double exponent : {0.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5}) {
      c.note("exponent " + std::to_string(exponent));
      c.check(pow(x, exponent));
    }
  };
  compare_with_cpu(cases, Packing::Stacked);
}

TEST(ElementwiseOps, IntegerConstants) {
  const auto cases = [](Cases& c) {
    for (const DType dtype : {DType::I8, DType::I32, DType::I64}) {
      const Tensor x = c.special(dtype);
      for (const int number : {0, -1, 4, 7}) {
        c.note("by " + std::to_string(number));
        c.check(floor_divide(x, number));
        c.check(fmod(x, number));
        c.check(left_shift(x, number * 10));
      }
    }
  };
  compare_with_cpu(cases, Packing::Stacked);
}

TEST(ElementwiseOps, Int64OutgrowsItsSmallOperands) {
  const auto cases = [](Cases& c) {
    const Tensor x = astype(c.special(DType::I32), DType::I64);
    const Tensor counts = arange(x.size(), DType::I64, c.device());
    c.check(x * x);
    c.check(x + x);
    c.check(-x);
    c.check(abs(x));
    c.check(floor_divide(x, -1));
    c.check(counts * 1'000'000'000);
    c.check(left_shift(counts, counts + 20));
    c.check(pow(counts, 9));
    c.check(astype(c.special(DType::U32), DType::I64) - x);
  };
  compare_with_cpu(cases, Packing::Stacked);
}

TEST(ElementwiseOps, CastsBetweenAllTypes) {
  for (const DType to : all_types()) {
    const auto cases = [&](Cases& c) {
      for (const DType from : all_types()) {
        c.note("from " + std::string(name_of(from)));
        // Shader languages let an integer round to either of its neighbours.
        const bool inexact = !is_float(from) && size_of(to) >= 4;
        c.check(astype(c.special(from), to), inexact ? 0x1p-23 : kExact);
      }
    };
    compare_with_cpu(cases, Packing::Stacked);
  }
}

TEST(ElementwiseOps, CastsRoundInsideAKernel) {
  const auto cases = [](Cases& c) {
    // Ties, the largest float16 and beyond, and its subnormals.
    const Tensor x = c.given<float>(
        {11}, {2049, 2051, 257, 259, 1.0004F, 65519, 65520, -1e5, 6e-8F, 2.9e-8F, 3.1e-6F});
    for (const DType narrow : {DType::F16, DType::BF16, DType::I8, DType::U16, DType::Bool}) {
      c.note(std::string(name_of(narrow)));
      c.check(astype(astype(x, narrow), DType::F32), kExact);
    }
  };
  compare_with_cpu(cases, Packing::Stacked);
}

TEST(ElementwiseOps, Float64KeepsItsPrecision) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({5, 3}, DType::F64);
    c.check((x + 1.7e9) - 1.7e9, kExact);
    c.check(exp(x) / x + c.random({3}), 1e-14);
    c.check(sum(x, 0), 1e-14);
  });
}

TEST(ElementwiseOps, PackedTypesAtOddSizes) {
  compare_with_cpu([](Cases& c) {
    for (const Shape& shape : {Shape{1}, {3, 5}, {1026}}) {
      for (const DType dtype : {DType::Bool, DType::I8, DType::U16, DType::F16}) {
        c.check(c.random(shape, dtype) + c.random(shape, dtype));
      }
    }
  });
}

TEST(ElementwiseOps, Broadcasting) {
  compare_with_cpu([](Cases& c) {
    c.check(c.random({3, 1, 8}) * c.random({5, 1}) + c.random({8}));
    c.check(c.random({2, 1, 3, 1, 2, 1, 3}) - c.random({2, 1, 3, 1, 2, 1}));
    c.check(c.random({7, 4}) / c.random({}));
    c.check(where(c.random({6, 1}, DType::Bool), c.random({12}, DType::I8), c.random({6, 12})));
  });
}

TEST(ElementwiseOps, ScalarsEmptyTensorsAndConstants) {
  compare_with_cpu([](Cases& c) {
    c.check(c.random({}) * c.random({}) + 1);
    c.check(c.random({}, DType::I64) < 0);
    c.check(exp(c.random({0})));
    c.check(c.random({3, 0, 2}, DType::U8) + c.random({2}, DType::U8));
    c.check(full({2, 3}, -2.5, DType::F16, c.device()));
    c.check(full({}, INT64_MIN, DType::I64, c.device()));
    c.check(ones({5}, DType::Bool, c.device()));
    c.check(zeros({0, 4}, DType::F32, c.device()));
    c.check(arange(10, -11, -3, DType::F32, c.device()));
  });
}

TEST(ElementwiseOps, MoreOperandsThanBindings) {
  compare_with_cpu([](Cases& c) {
    Tensor total = c.random({33});
    for (int i = 0; i < 40; ++i) {
      total = total + c.random({33});
      if (i >= 28) c.check(total);
    }
  });
}

TEST(ElementwiseOps, LongChainsAndSharedResults) {
  compare_with_cpu([](Cases& c) {
    Tensor x = c.random({9}, DType::U32);
    for (int i = 0; i < 300; ++i) x = (x ^ right_shift(x, 3)) * 5 + i;
    c.check(x);
    c.check(x + 0);
    c.check(reshape(x, {3, 3}));
  });
}

}  // namespace
}  // namespace weft::testing
