#include "bindings.h"
#include "command_line.h"

namespace weft::python {
namespace {

int run_command(const std::vector<PathLike>& arguments) {
  std::vector<std::string> encoded;
  for (const PathLike& argument : arguments) encoded.push_back(to_path(argument));
  return cli::run_command_line(encoded);
}

void bind_all(nb::module_& module) {
  // Default devices and generators live as long as the process, by design.
  nb::set_leak_warnings(false);
  prepare_calls();
  module.attr("version") = WEFT_VERSION;

  bind_arrays(module);
  bind_device(module);
  nb::class_<Tensor> tensor = bind_tensor(module);
  nb::module_ ops = module.def_submodule("ops", "Ops on lazy tensors.");
  bind_elementwise_ops(ops, tensor);
  bind_array_ops(ops, tensor);
  bind_layer_ops(ops);
  bind_transforms(module);
  bind_training(module);
  bind_kernels(module);
  bind_model(module);
  bind_language_model(module);
  bind_files(module);

  module.def("run_command", run_command, "arguments"_a);
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_core, module) { weft::python::bind_all(module); }
