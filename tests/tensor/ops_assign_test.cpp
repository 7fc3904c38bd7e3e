// The `cpu` device never overwrites memory, so these show any donation that came too early.
#include "tensor/op_suite.h"

namespace weft::testing {
namespace {

TEST(AssignOps, ValueReadsItsOwnDestination) {
  compare_with_cpu([](Cases& c) {
    const auto update = [&](const std::function<Tensor(const Tensor&)>& change) {
      Tensor a = c.random({96, 96});
      a += change(a);
      return a;
    };
    c.check(update([](const Tensor& a) { return a * a; }));
    c.check(update([](const Tensor& a) { return transpose(a); }));
    c.check(update([](const Tensor& a) { return flip(a, 0); }));
    c.check(update([](const Tensor& a) { return slice(a, 0, 0, 1); }));
    c.check(update([](const Tensor& a) { return mean(a, 0); }));
    c.check(update([](const Tensor& a) { return softmax(a); }));
    c.check(update([](const Tensor& a) { return matmul(a, a); }));
    c.check(update([](const Tensor& a) { return cumsum(a, 0); }));
  });
}

TEST(AssignOps, ReadersOfTheOldValue) {
  compare_with_cpu([](Cases& c) {
    Tensor a = c.random({64, 64});
    const Tensor before = sum(a, 0);
    const Tensor view = slice(a, 0, 8, 16);
    a *= 3;
    c.check(a);
    c.check(before);
    c.check(view);

    // This reader needs the new value too, so it cannot simply go first.
    Tensor b = c.random({64, 64});
    const Tensor old = transpose(b);
    b += 1;
    c.check(b);
    c.check(matmul(b, old));
  });
}

TEST(AssignOps, ReadersOutsideThePlan) {
  compare_with_cpu([](Cases& c) {
    Tensor a = c.random({4, 64});
    const Tensor pending = a * 2;
    a += 1;
    a.realize();
    c.check(pending);

    // Realized views may share the memory of what they view.
    Tensor b = c.random({4, 64});
    const Tensor reshaped = reshape(b, {256});
    Tensor rows = slice(b, 0, 1, 3);
    realize({reshaped, rows});
    rows += 5;
    rows.realize();
    b += 1;
    b.realize();
    for (const Tensor& tensor : {b, reshaped, rows}) c.check(tensor);
  });
}

TEST(AssignOps, TensorsThatReadEachOther) {
  compare_with_cpu([](Cases& c) {
    Tensor a = c.random({50, 50});
    Tensor b = c.random({50, 50});
    for (const bool plain : {true, false}) {
      {
        const Tensor old = plain ? reshape(a, a.shape()) : transpose(a) * 2;
        a.assign(plain ? b : transpose(b) - 1);
        b.assign(old);
      }
      realize({a, b});
    }
    c.check(a);
    c.check(b);
  });
}

TEST(AssignOps, Loops) {
  compare_with_cpu([](Cases& c) {
    const Tensor x = c.random({20, 6});
    const Tensor y = c.random({20});
    Tensor weights = c.random({6});
    Tensor velocity = zeros({6}, DType::F32, c.device());
    Tensor bytes = c.random({13}, DType::U8);
    Tensor cache = c.random({5, 6});
    for (int step = 0; step < 6; ++step) {
      velocity.assign(velocity * 0.5 + matmul(matmul(x, weights) - y, x));
      weights -= velocity * 0.02;
      bytes *= 3;
      cache.assign(concat({slice(cache, 0, 1, 5), unsqueeze(weights, 0)}));
      realize({weights, velocity, bytes, cache});
    }
    for (const Tensor& tensor : {weights, velocity, bytes, cache}) c.check(tensor);
  });
}

}  // namespace
}  // namespace weft::testing
