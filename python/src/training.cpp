// Random generators, and the native layers, losses and optimisers behind weft.nn and weft.optim.
#include "bindings.h"

namespace weft::python {
namespace {

/// A Generator method with two parameters of type `T`, whose shape may also be a single integer.
template <typename T>
using Draw = std::function<Tensor(Generator&, const Integers&, T, T, DType)>;

void bind_generator(nb::module_& module) {
  nb::class_<Generator>(module, "Generator",
                        "Seeded random numbers, made on a device. Not for cryptography.")
      .def(
          "__init__",
          [](Generator* self, uint64_t seed, const DeviceLike& device) {
            new (self) Generator(seed, to_device(device));
          },
          "seed"_a, "device"_a = nb::none())
      .def_prop_ro("device", [](const Generator& self) { return self.device(); })
      .def_prop_ro(
          "state", [](const Generator& self) { return detail::view_of(self.state()); },
          "As it is now. Assigning to it a value that it had, or a seed, repeats the draws after "
          "that.")
      .def("uniform", Draw<double>(&Generator::uniform), "shape"_a, "low"_a = 0.0, "high"_a = 1.0,
           "dtype"_a = "float32")
      .def("normal", Draw<double>(&Generator::normal), "shape"_a, "mean"_a = 0.0, "std"_a = 1.0,
           "dtype"_a = "float32")
      .def("integers", Draw<int64_t>(&Generator::integers), "shape"_a, "low"_a, "high"_a,
           "dtype"_a = "int64", "From `low`, and below `high`.")
      .def(
          "bernoulli",
          [](Generator& self, const Integers& shape, const TensorLike& probability) {
            return self.bernoulli(shape, to_operand(probability, self.device()));
          },
          "shape"_a, "p"_a = 0.5, "Bools that are true with probability `p`.")
      .def("categorical", &Generator::categorical, "logits"_a, "axis"_a = -1,
           "Positions along `axis`, with the probabilities `softmax(logits, axis)`.")
      .def("permutation", &Generator::permutation, "count"_a);
}

void bind_module(nb::module_& module) {
  using nn::Module;
  nb::class_<Module>(module, "Module")
      .def(nb::init<>())
      .def("add_parameter", &Module::add_parameter, "name"_a, "parameter"_a)
      .def("add_buffer", &Module::add_buffer, "name"_a, "buffer"_a)
      .def(
          "add_generator",
          [](Module& self, const std::string& name, const Generator& generator) {
            self.add_buffer(name, generator.state());
          },
          "name"_a, "generator"_a)
      .def("parameters", &Module::parameters)
      .def("state", &Module::state)
      .def("train", &Module::train, "training"_a)
      .def(
          "load_state",
          [](Module& self, const ArraysLike& state, bool strict) {
            const NamedArrays arrays = to_arrays(state, Elements::Copied);
            without_gil([&] { self.load_state(arrays, strict); });
          },
          "state"_a, "strict"_a)
      .def(
          "load",
          [](Module& self, const PathLike& path, bool strict) {
            without_gil([&, file = to_path(path)] { self.load(file, strict); });
          },
          "path"_a, "strict"_a)
      .def(
          "save",
          [](const Module& self, const PathLike& path) {
            without_gil([&, file = to_path(path)] { self.save(file); });
          },
          "path"_a);
}

/// A type-erased layer from one tensor to another.
struct AnyLayer : nn::Module {
  template <typename Layer>
  explicit AnyLayer(const Layer& layer) : Module(layer), function(layer) {}

  /// Null unless the wrapped layer is a `Layer`.
  template <typename Layer>
  const Layer* as() const {
    return function.target<Layer>();
  }

  std::function<Tensor(const Tensor&)> function;
};

void bind_layers(nb::module_& module) {
  nb::class_<AnyLayer, nn::Module>(module, "Layer")
      .def(
          "__call__", [](const AnyLayer& self, const Tensor& x) { return self.function(x); }, "x"_a)
      .def("with_sliding",
           [](const AnyLayer& self, const Integers& stride, const Integers& padding,
              const Integers& dilation, int64_t groups) {
             const nn::Conv& conv = *self.as<nn::Conv>();
             return AnyLayer(conv.with_sliding(
                 to_conv_options(conv.weight().rank() - 2, stride, padding, dilation, groups)));
           })
      .def("with_epsilon",
           [](const AnyLayer& self, double epsilon) {
             if (const auto* norm = self.as<nn::LayerNorm>())
               return AnyLayer(norm->with_epsilon(epsilon));
             if (const auto* norm = self.as<nn::RMSNorm>())
               return AnyLayer(norm->with_epsilon(epsilon));
             return AnyLayer(self.as<nn::BatchNorm>()->with_epsilon(epsilon));
           })
      .def("with_momentum", [](const AnyLayer& self, double momentum) {
        return AnyLayer(self.as<nn::BatchNorm>()->with_momentum(momentum));
      });
  module.def("linear", [](int64_t inputs, int64_t outputs, bool bias, DType dtype,
                          const Generator& generator) {
    return AnyLayer(nn::Linear(inputs, outputs, generator, {bias, dtype}));
  });
  module.def("conv", [](int64_t inputs, int64_t outputs, const Shape& taps, const Integers& stride,
                        const Integers& padding, const Integers& dilation, int64_t groups,
                        bool bias, DType dtype, const Generator& generator) {
    const ConvOptions sliding =
        to_conv_options(std::ssize(taps), stride, padding, dilation, groups);
    return AnyLayer(nn::Conv(inputs, outputs, taps, generator, sliding, {bias, dtype}));
  });
  module.def("embedding",
             [](int64_t count, int64_t width, DType dtype, const Generator& generator) {
               return AnyLayer(nn::Embedding(count, width, generator, {dtype}));
             });
  module.def("dropout", [](double probability, const Generator& generator) {
    return AnyLayer(nn::Dropout(probability, generator));
  });
  module.def("norm", [](const std::string& kind, int64_t width, double epsilon, bool bias,
                        double momentum, DType dtype, const Device& device) {
    const nn::NormOptions options = {epsilon, bias, momentum, dtype};
    switch (position_of("kind", kind, {"layer", "rms", "batch"})) {
      case 0: return AnyLayer(nn::LayerNorm(width, options, device));
      case 1: return AnyLayer(nn::RMSNorm(width, options, device));
      default: return AnyLayer(nn::BatchNorm(width, options, device));
    }
  });

  using Attention = nn::MultiHeadAttention;
  nb::class_<Attention, nn::Module>(module, "MultiHeadAttention")
      .def("__init__",
           [](Attention* self, int64_t width, int64_t heads, bool bias, DType dtype,
              const Generator& generator) {
             new (self) Attention(width, heads, generator, {bias, dtype});
           })
      .def(
          "__call__",
          [](const Attention& self, const Tensors& inputs, const std::optional<Tensor>& mask,
             bool causal) {
            if (inputs.size() == 1) return self(inputs[0], {mask, causal});
            return self(inputs.at(0), inputs.at(1), inputs.at(2), {mask, causal});
          },
          "inputs"_a, "mask"_a.none(), "causal"_a);
}

nn::Reduction to_reduction(const std::string& reduction) {
  return choose<nn::Reduction>("reduction", reduction, {"mean", "sum", "none"});
}

void bind_losses(nb::module_& module) {
  module.def(
      "cross_entropy",
      [](const Tensor& logits, const TensorLike& targets, int64_t ignore_index,
         double label_smoothing, const std::string& reduction) {
        return nn::cross_entropy(logits, to_tensor(targets, logits.device()),
                                 {ignore_index, label_smoothing, to_reduction(reduction)});
      },
      "logits"_a, "targets"_a, nb::kw_only(), "ignore_index"_a = -100, "label_smoothing"_a = 0.0,
      "reduction"_a = "mean",
      "For logits [..., classes], and labels [...] or probabilities [..., classes].");
  for (const auto& [name, loss] :
       {std::pair("mse_loss", &nn::mse_loss), std::pair("l1_loss", &nn::l1_loss),
        std::pair("binary_cross_entropy_with_logits", &nn::binary_cross_entropy_with_logits)}) {
    module.def(
        name,
        [loss = loss](const Tensor& x, const TensorLike& targets, const std::string& reduction) {
          return loss(x, to_tensor(targets, x.device()), to_reduction(reduction));
        },
        "x"_a, "targets"_a, nb::kw_only(), "reduction"_a = "mean",
        "The shapes must match. `reduction` is 'mean', 'sum' or 'none'.");
  }
}

/// A type-erased optimiser.
struct AnyOptimizer : nn::Module {
  template <typename Optimizer>
  explicit AnyOptimizer(const Optimizer& copied)
      : Module(copied), optimizer(std::make_shared<Optimizer>(copied)) {}

  std::shared_ptr<optim::Optimizer> optimizer;
};

void bind_optimizers(nb::module_& module) {
  nb::class_<AnyOptimizer, nn::Module>(module, "Optimizer")
      .def("step",
           [](const AnyOptimizer& self, const NamedTensors& gradients) {
             without_gil([&] { self.optimizer->step(gradients); });
           })
      .def("learning_rate",
           [](const AnyOptimizer& self) { return self.optimizer->learning_rate(); })
      .def("step_count", [](const AnyOptimizer& self) { return self.optimizer->step_count(); });
  module.def("sgd", [](const NamedTensors& parameters, double learning_rate, double momentum,
                       double weight_decay, bool nesterov) {
    return AnyOptimizer(optim::SGD(parameters, {learning_rate, momentum, weight_decay, nesterov}));
  });
  module.def("adam", [](const NamedTensors& parameters, double learning_rate, double beta1,
                        double beta2, double epsilon, double weight_decay, bool is_decoupled) {
    const optim::AdamOptions options = {learning_rate, beta1, beta2, epsilon, weight_decay};
    return is_decoupled ? AnyOptimizer(optim::AdamW(parameters, options))
                        : AnyOptimizer(optim::Adam(parameters, options));
  });
  module.def("global_norm", optim::global_norm, "tensors"_a,
             "The L2 norm of all the tensors' elements together.");
  module.def("clip_grad_norm", optim::clip_grad_norm, "gradients"_a, "max_norm"_a,
             "The gradients, scaled down alike if their `global_norm` exceeds `max_norm`.");
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_generator(module);
  bind_module(module);
  bind_layers(module);
  bind_losses(module);
  bind_optimizers(module);
}

}  // namespace weft::python
