#include <bit>
#include <chrono>
#include <mutex>
#include <set>

#include "bindings.h"

namespace weft::python {
namespace {

/// Runs a model on a worker thread, so that Ctrl-C can interrupt it, unless the last run with
/// inputs of similar sizes was too short to be worth a thread. Guarded by the GIL.
class InterruptibleRunner {
 public:
  using Run = std::function<NamedArrays(const NamedArrays&, const RunOptions&)>;

  NumpyArrays run(const Run& run, const NamedArrays& inputs, Elements output_elements,
                  const Watchers& watchers) {
    constexpr std::chrono::milliseconds kQuick{50};
    std::vector<int> sizes;  // To a factor of two, as a decoder's mask grows with each run.
    for (const auto& [name, input] : inputs) sizes.push_back(std::bit_width(input.bytes().size()));

    // These sizes count as slow until this run ends, since an abandoned run delays the next.
    const bool was_quick =
        quick_.erase(sizes) > 0 && watchers.on_progress.is_none() && watchers.should_stop.is_none();
    const auto start = std::chrono::steady_clock::now();
    const NamedArrays outputs =
        was_quick ? without_gil([&] { return run(inputs, {}); })
                  : interruptibly([=] { return run(inputs, {is_asked_to_stop}); }, watchers);
    if (std::chrono::steady_clock::now() - start < kQuick) quick_.insert(std::move(sizes));
    return NumpyArrays(to_numpy(outputs, output_elements));
  }

 private:
  std::set<std::vector<int>> quick_;
};

struct BoundModel : Model {
  InterruptibleRunner runner;
};

/// A stream with a lock, since a run that Ctrl-C abandoned may still be using the stream.
struct LockedStream {
  LockedStream(const Model& model, const StreamOptions& options) : stream(model, options) {}

  /// Calls `action` with the stream, under its lock and without the GIL.
  auto use(const auto& action) {
    return without_gil([&] {
      const std::lock_guard lock(mutex);
      return std::invoke(action, stream);
    });
  }

  std::mutex mutex;
  Stream stream;
};

struct BoundStream {
  std::shared_ptr<LockedStream> locked;
  Elements outputs;
  InterruptibleRunner runner;
};

nb::dict to_dict(const OpAttributes& attributes) {
  const auto convert = []<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, Array>) {
      return to_numpy(value, Elements::Copied);
    } else {
      return nb::cast(value);
    }
  };
  nb::dict named;
  for (const auto& [name, value] : attributes) named[nb::cast(name)] = std::visit(convert, value);
  return named;
}

/// The min, max and step of a SizeRange, and what it is a sum of.
using Range = std::pair<std::array<int64_t, 3>, std::vector<std::string>>;

ModelOptions to_model_options(bool prepare, bool fuse, const std::string& precision,
                              const std::map<std::string, Callable>& custom_ops,
                              const std::map<std::string, Range>& size_ranges) {
  ModelOptions options = {.prepare = prepare,
                          .fuse = fuse,
                          .on_progress = report_progress,
                          .precision = choose<Precision>("precision", precision, {"f32", "f16"}),
                          .should_stop = is_asked_to_stop};
  for (const auto& [name, op] : custom_ops) {
    options.custom_ops[name] = [op = share(op)](const Tensors& inputs, const OpAttributes& named) {
      const nb::gil_scoped_acquire gil;
      if (!gil) throw Error(ErrorKind::Internal, "the interpreter is exiting");
      return nb::cast<Tensors>(nb::handle(op.get())(to_optional_tensors(inputs), to_dict(named)));
    };
  }
  for (const auto& [name, range] : size_ranges) {
    const auto [min, max, step] = range.first;
    options.size_ranges[name] = {min, max, step, range.second};
  }
  return options;
}

Model load_model(nb::handle source, const Device& device, const ModelOptions& options,
                 const Watchers& watchers) {
  if (!nb::isinstance<nb::bytes>(source)) {
    return interruptibly([=, path = to_path(source)] { return Model::load(path, device, options); },
                         watchers);
  }
  const auto file = nb::borrow<nb::bytes>(source);
  const std::span bytes(static_cast<const std::byte*>(file.data()), file.size());
  return interruptibly(
      [=, owner = share(file)] {
        return Model::load(std::vector(bytes.begin(), bytes.end()), device, options);
      },
      watchers);
}

void bind_stream(nb::module_& module) {
  nb::class_<BoundStream>(module, "Stream")
      .def(
          "__init__",
          [](BoundStream* self, const BoundModel& model,
             const std::map<std::string, std::string>& carried, const ArraysLike& initial) {
            const StreamOptions options = {carried, to_arrays(initial, Elements::Copied)};
            new (self) BoundStream{
                without_gil([&] { return std::make_shared<LockedStream>(model, options); }),
                elements_for(model.device())};
          },
          "model"_a, "carried"_a, "initial"_a)
      .def(
          "run",
          [](BoundStream& self, const ArraysLike& inputs, const Callable& should_stop,
             const OnProgress& on_progress) {
            const auto run = [locked = self.locked](const NamedArrays& arrays,
                                                    const RunOptions& options) {
              const std::lock_guard lock(locked->mutex);
              return locked->stream.run(arrays, options);
            };
            return self.runner.run(run, to_arrays(inputs, Elements::Copied), self.outputs,
                                   {on_progress, should_stop});
          },
          "inputs"_a, "should_stop"_a.none(), "on_progress"_a.none())
      .def(
          "run_tensors",
          [](const BoundStream& self, const NamedTensors& inputs) {
            return self.locked->use([&](Stream& stream) { return stream.run(inputs); });
          },
          "inputs"_a)
      .def("state",
           [](const BoundStream& self) {
             return NumpyArrays(to_numpy(self.locked->use(&Stream::state), Elements::Copied));
           })
      .def("copied_bytes",
           [](const BoundStream& self) { return self.locked->use(&Stream::copied_bytes); })
      .def("reset", [](const BoundStream& self) { self.locked->use(&Stream::reset); });
}

}  // namespace

void bind_model(nb::module_& module) {
  const nb::class_<ModelOptions> opaque_options(module, "ModelOptions");
  module.def("model_options", to_model_options, "prepare"_a, "fuse"_a, "precision"_a,
             "custom_ops"_a, "size_ranges"_a);

  nb::class_<BoundModel>(module, "Model")
      .def(
          "__init__",
          [](BoundModel* self, nb::handle source, const Device& device, const ModelOptions& options,
             const OnProgress& on_progress) {
            new (self) BoundModel{load_model(source, device, options, {on_progress})};
          },
          "source"_a, "device"_a, "options"_a, "on_progress"_a.none())
      .def("info", [](const BoundModel& self) { return self.info(); })
      .def(
          "run",
          [](BoundModel& self, const ArraysLike& inputs, const Callable& should_stop,
             const OnProgress& on_progress) {
            const Elements elements = elements_for(self.device());
            const auto run = [model = Model(self)](const NamedArrays& arrays,
                                                   const RunOptions& options) {
              return model.run(arrays, options);
            };
            return self.runner.run(run, to_arrays(inputs, elements), elements,
                                   {on_progress, should_stop});
          },
          "inputs"_a, "should_stop"_a.none(), "on_progress"_a.none())
      .def(
          "run_tensors",
          [](const BoundModel& self, const NamedTensors& inputs) {
            return without_gil([&] { return self.run(inputs); });
          },
          "inputs"_a)
      .def("call", gil_free<BoundModel>(&Model::operator()), "inputs"_a)
      .def("parameters", gil_free<BoundModel>(&Model::parameters))
      .def("buffers", gil_free<BoundModel>(&Model::buffers))
      .def("statistics", gil_free<BoundModel>(&Model::statistics))
      .def(
          "explain",
          [](const BoundModel& self, const NamedShapes& shapes, bool passes) {
            return interruptibly(
                [=, model = Model(self)] { return model.explain(shapes, {passes}); }, {});
          },
          "shapes"_a, "passes"_a)
      .def(
          "tune",
          [](const BoundModel& self, const ArraysLike& inputs, double budget_seconds,
             const Callable& should_stop, const OnProgress& on_progress) {
            const TuneOptions options = {budget_seconds, is_asked_to_stop, report_progress};
            return interruptibly(
                [options, model = Model(self), arrays = to_arrays(inputs, Elements::Shared)] {
                  return model.tune(arrays, options);
                },
                {on_progress, should_stop});
          },
          "inputs"_a, "budget_seconds"_a, "should_stop"_a.none(), "on_progress"_a.none());

  module.def(
      "inspect",
      [](const PathLike& path) {
        return without_gil([file = to_path(path)] { return Model::inspect(file); });
      },
      "path"_a);
  module.def(
      "verify",
      [](const PathLike& path, const ArraysLike& inputs, const Device& device,
         const ModelOptions& options, double tolerance_scale, const OnProgress& on_progress) {
        return interruptibly(
            [=, file = to_path(path), arrays = to_arrays(inputs, Elements::Shared)] {
              return verify(file, arrays, device, {options, tolerance_scale});
            },
            {on_progress});
      },
      "path"_a, "inputs"_a, "device"_a, "options"_a, "tolerance_scale"_a, "on_progress"_a.none());

  bind_stream(module);
}

}  // namespace weft::python
