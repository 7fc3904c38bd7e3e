// The ops of neural networks, under PyTorch's keywords.
#include "bindings.h"

namespace weft::python {
namespace {

void bind_windows(nb::module_& ops) {
  ops.def(
      "conv",
      [](const Tensor& x, const Tensor& weight, const Integers& stride, const Integers& padding,
         const Integers& dilation, int64_t groups) {
        return conv(x, weight, to_conv_options(x.rank() - 2, stride, padding, dilation, groups));
      },
      "x"_a, "weight"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, "Cross-correlates [N, C, size...] with [O, C / groups, taps...].");
  ops.def(
      "conv_transpose",
      [](const Tensor& x, const Tensor& weight, const Integers& stride, const Integers& padding,
         const Integers& output_padding, const Integers& dilation, int64_t groups) {
        const int64_t axes = x.rank() - 2;
        return conv_transpose(x, weight, to_conv_options(axes, stride, padding, dilation, groups),
                              output_padding.repeated(axes));
      },
      "x"_a, "weight"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "output_padding"_a = 0,
      "dilation"_a = 1, "groups"_a = 1, "The transpose of `conv`, for [C, O / groups, taps...].");
  for (const auto& [name, pool] :
       {std::pair("max_pool", &max_pool), std::pair("avg_pool", &avg_pool)}) {
    ops.def(
        name,
        [pool = pool](const Tensor& x, const Integers& window,
                      const std::optional<Integers>& stride, const Integers& padding,
                      const Integers& dilation) {
          const int64_t axes = x.rank() - 2;
          return pool(x, window.repeated(axes),
                      {stride.value_or(window).repeated(axes), padding.repeated(axes),
                       dilation.repeated(axes)});
        },
        "x"_a, "kernel_size"_a, nb::kw_only(), "stride"_a = nb::none(), "padding"_a = 0,
        "dilation"_a = 1, "Over [N, C, size...]. The padding takes no part in the result.");
  }
}

}  // namespace

ConvOptions to_conv_options(int64_t axes, const Integers& stride, const Integers& padding,
                            const Integers& dilation, int64_t groups) {
  return {stride.repeated(axes), padding.repeated(axes), dilation.repeated(axes), groups};
}

void bind_layer_ops(nb::module_& ops) {
  bind_windows(ops);
  ops.def("softmax", softmax, "x"_a, "axis"_a = -1);
  ops.def("log_softmax", log_softmax, "x"_a, "axis"_a = -1);
  ops.def("layer_norm", layer_norm, "x"_a, "axis"_a = -1, "eps"_a = 1e-5,
          "To zero mean and unit variance. A scale and a shift after it fuse with it.");
  ops.def("rms_norm", rms_norm, "x"_a, "axis"_a = -1, "eps"_a = 1e-5,
          "`x / sqrt(mean(x * x) + eps)`");
  ops.def("group_norm", group_norm, "x"_a, "groups"_a, "eps"_a = 1e-5,
          "As `layer_norm`, over each of `groups` runs of channels of [N, C, size...].");
  ops.def("batch_norm", batch_norm, "x"_a, "mean"_a, "variance"_a, "eps"_a = 1e-5,
          "For [N, C, size...], and statistics of shape [C].");
  ops.def(
      "attention",
      [](const Tensor& queries, const Tensor& keys, const Tensor& values,
         const std::optional<Tensor>& mask, bool causal, std::optional<double> scale) {
        return attention(queries, keys, values, {mask, causal, scale});
      },
      "queries"_a, "keys"_a, "values"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false,
      "scale"_a = nb::none(),
      "`softmax(scale * queries @ keys.mT) @ values`, where `scale` is `1 / sqrt(D)` by "
      "default.\n\n"
      "A bool mask is true where a query sees a key, and a float one is added to the scores.\n"
      "With `causal`, the last query lines up with the last key.");
}

}  // namespace weft::python
