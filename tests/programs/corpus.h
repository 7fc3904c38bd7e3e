// A fixed corpus of graphs, with a kernel of most kinds.
#pragma once

#include "base/target.h"
#include "graph/ops/attention.h"
#include "graph/ops/composites.h"
#include "graph/ops/quantised.h"
#include "graph/ops/sort.h"

// It is in the ops' namespace, to spell them without it.
namespace weft::ops {

/// About a large discrete GPU. The corpus is compiled for this and for WebGPU's default limits.
constexpr Target kLargeTarget{.max_workgroup_threads = 1024,
                              .shared_memory_bytes = 49152,
                              .max_storage_buffers = 16,
                              .max_binding_bytes = int64_t{1} << 30,
                              .compute_units = 128};

/// Values are made in statements of their own or in braces, so that every C++ compiler numbers
/// the leaves alike.
class Corpus {
 public:
  std::vector<std::pair<std::string, Values>> graphs() {
    const Value tokens = input({8, length_, 384});
    const Value image = input({1, 3, 224, 224});
    const Value features = input({8, 64, 56, 56});
    const Value square = input({1000, 1000});
    const Value bytes = input({1001}, DType::I8);
    const Value ids = input({8, length_}, DType::I64);
    const Value halves = input({100, 100}, DType::F16);
    const Value rolled = ir::concat({narrow(square, 1, 8, 992), narrow(square, 1, 0, 8)}, 1);
    return {
        {"elementwise", {gelu(tokens), sigmoid(tokens)}},
        {"views", {ir::pad(add(rolled, swap_axes(square, 0, 1)), {1, 2}, {3, 4}, 0)}},
        {"types", {mul(bytes, bytes), div(ids, 3), ir::cast(square, DType::F16)}},
        {"embedding", {layer_norm(ir::gather(weight({30522, 384}), ids, 0))}},
        {"softmax", {softmax(tokens, {-1}), softmax(square, {0})}},
        {"reductions",
         {mean(features, {0, 1, 2, 3}, false), arg_extremum(Op::Max, square, 1, false)}},
        {"scan", {ir::scan(Op::Add, square, 1)}},
        {"matmul_even", {dense(input({4096, 4096}), 4096)}},
        {"matmul_odd", {dense(input({1001, 515}), 777)}},
        {"matmul_deep", {dense(input({64, 65536}), 64)}},
        {"matmul_small", {dense(input({32, 128}), 64)}},
        {"matmul_vector", {dense(input({1, 2048}), 1000)}},
        {"conv_stem", {pool(Op::Max, conv_layer(image, 64, 7, 2), {3, 3}, {.strides = {2, 2}})}},
        {"conv_residual", {add(conv_layer(conv_layer(features, 64, 3), 64, 3), features)}},
        {"conv_separable", {conv_layer(conv_layer(features, 64, 3, 1, 64), 128, 1)}},
        {"transformer", {transformer_layer(tokens)}},
        {"attention", {heads_of(64), heads_of(80), heads_of(128), heads_of(160), heads_of(128, 1)}},
        {"halves", {mul(halves, halves), softmax(halves, {1})}},
        {"doubles", {sqrt(input({1000}, DType::F64))}},
        {"sort", {sort(square, 1, SortOrder::Ascending, 1000).values}},
        {"matmul_quantised", {quantised_dense(input({1, 2048}), 4096)}},
    };
  }

 private:
  Value input(const Dims& shape, DType dtype = DType::F32) {
    return ir::input(leaves_++, dtype, shape);
  }
  Value weight(const Dims& shape) { return ir::weight(leaves_++, DType::F32, shape); }

  Value plus_bias(const Value& x, const Dims& shape) { return add(x, weight(shape)); }

  Value dense(const Value& x, const Dim& width) {
    return plus_bias(matmul(x, weight({x->dim(-1), width})), {width});
  }

  Value quantised_dense(const Value& x, const Dim& width) {
    const Value bytes = ir::weight(leaves_++, DType::U8, {width, x->dim(-1) / 2});
    const Value scales = weight({width, x->dim(-1) / 32});
    return matmul(x, swap_axes(dequantise_blocks(bytes, scales, nullptr, 4, 32, x->dim(-1)), 0, 1));
  }

  Value layer_norm(const Value& x) {
    return plus_bias(mul(normalise(x, {-1}, 1e-5), weight({x->dim(-1)})), {x->dim(-1)});
  }

  Value conv_layer(const Value& x, const Dim& channels, int64_t taps, int64_t stride = 1,
                   int64_t groups = 1) {
    const Dims pads(2, taps / 2);
    const Value y = conv(x, weight({channels, x->dim(1) / groups, taps, taps}),
                         {{stride, stride}, {}, pads, pads}, groups);
    return relu(plus_bias(mul(y, weight({channels, 1, 1})), {channels, 1, 1}));
  }

  Value heads_of(int64_t size, int64_t queries = 2048) {
    return attention({.queries = input({16, queries, size}),
                      .keys = input({16, 2048, size}),
                      .values = input({16, 2048, size}),
                      .keep = causal_mask(queries, 2048, 2048 - queries),
                      .scale = 0.125});
  }

  Value transformer_layer(const Value& x) {
    const auto heads = [&] {
      return swap_axes(ir::reshape(dense(x, x->dim(2)), {x->dim(0), length_, 12, 32}), 1, 2);
    };
    const Value attended = attention({.queries = heads(),
                                      .keys = heads(),
                                      .values = heads(),
                                      .keep = causal_mask(length_, length_),
                                      .scale = 0.25});
    const Value joined = ir::reshape(swap_axes(attended, 1, 2), x->shape());
    const Value y = layer_norm(add(x, dense(joined, x->dim(2))));
    return layer_norm(add(y, dense(gelu(dense(y, 1536)), x->dim(2))));
  }

  Dim length_ = Dim::size("length", {65, 128});
  int64_t leaves_ = 0;
};

}  // namespace weft::ops
