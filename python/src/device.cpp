#include "bindings.h"

namespace weft::python {
namespace {

/// The arguments of `Device(...)`. A pickle holds them, as it cannot hold the device.
struct Choice {
  std::string backend = "auto";
  std::optional<int> adapter;
  std::string power = "high";
  bool full_limits = true;
  int64_t pool_bytes = DeviceOptions().pool_bytes;
  bool load_tuning = true;

  auto operator<=>(const Choice&) const = default;
};

/// The open devices of this process. Guarded by the GIL.
class Devices {
 public:
  /// Never destroyed: at exit, the drivers may already be unloaded.
  static Devices& get() {
    static auto* const devices = new Devices;
    return *devices;
  }

  Device open(const Choice& choice) {
    const DeviceOptions options = {
        .power = choose<PowerPreference>("power", choice.power, {"high", "low"}),
        .adapter = choice.adapter,
        .full_limits = choice.full_limits,
        .pool_bytes = choice.pool_bytes,
        .on_warning = queue_warning,
        .load_tuning = choice.load_tuning};
    Device device = without_gil([&] { return Device::open(choice.backend, options); });
    choices_.insert_or_assign(&device.info(), choice);
    return device;
  }

  Device shared(const Choice& choice) {
    if (const auto found = shared_.find(choice); found != shared_.end()) return found->second;
    Device device = open(choice);
    // "auto" and the backend that it stands for are the same device.
    Choice resolved = choice;
    resolved.backend = device.info().backend;
    device = shared_.try_emplace(resolved, device).first->second;
    return shared_.try_emplace(choice, device).first->second;
  }

  const Choice& choice_of(const Device& device) const { return choices_.at(&device.info()); }

  Device default_device() { return default_ ? *default_ : shared({}); }
  void set_default(std::optional<Device> device) { default_ = std::move(device); }

 private:
  std::map<const DeviceInfo*, Choice> choices_;
  std::map<Choice, Device> shared_;
  std::optional<Device> default_;
};

void bind_measurement(nb::module_& module) {
  nb::class_<PerformanceMonitor>(module, "PerformanceMonitor",
                                 "While it is enabled, its device times each kernel.")
      .def_prop_rw("enabled", &PerformanceMonitor::enabled, &PerformanceMonitor::set_enabled)
      .def("set_history_limit", &PerformanceMonitor::set_history_limit, "limit"_a)
      .def("history", &PerformanceMonitor::history, "The most recent kernels, oldest first.")
      .def("statistics", &PerformanceMonitor::statistics, "Totals by name, the largest first.")
      .def("clear", &PerformanceMonitor::clear)
      .def("report", &PerformanceMonitor::report, "The statistics as a table.");

  nb::class_<MemoryTracker>(module, "MemoryTracker", "Counts the buffers that a device holds.")
      .def_prop_ro("current_bytes", &MemoryTracker::current_bytes)
      .def_prop_ro("peak_bytes", &MemoryTracker::peak_bytes)
      .def("usage", &MemoryTracker::usage, "By label.")
      .def("reset", &MemoryTracker::reset, "Starts each peak again from what is allocated now.")
      .def("report", &MemoryTracker::report, "The usage as a table.");

  module.def(
      "benchmark",
      [](const Callable& function, int iterations, int warmup) {
        const auto call = [&] {
          if (PyErr_CheckSignals() != 0) throw nb::python_error();
          function();
        };
        return benchmark(call, iterations, warmup);
      },
      "function"_a, "iterations"_a = 20, "warmup"_a = 3,
      "Times `function` by the host's clock, so it must wait for the device.");
}

}  // namespace

Device to_device(nb::handle object) {
  if (object.is_none()) return Devices::get().default_device();
  if (nb::isinstance<Device>(object)) return nb::cast<Device>(object);
  if (nb::isinstance<nb::str>(object))
    return Devices::get().shared({nb::cast<std::string>(object)});
  nb::raise_type_error("a device is a weft.Device or a backend's name, not %s",
                       nb::repr(object).c_str());
}

void bind_device(nb::module_& module) {
  bind_measurement(module);

  const Choice defaults;
  nb::class_<Device>(module, "Device", "Where tensors live and kernels run.")
      .def(
          "__init__",
          [](Device* self, const std::string& backend, std::optional<int> adapter,
             const std::string& power, bool full_limits, int64_t pool_bytes, bool load_tuning,
             bool shared) {
            const Choice choice{backend, adapter, power, full_limits, pool_bytes, load_tuning};
            new (self) Device(shared ? Devices::get().shared(choice) : Devices::get().open(choice));
          },
          "backend"_a = defaults.backend, "adapter"_a = nb::none(), "power"_a = defaults.power,
          "full_limits"_a = defaults.full_limits, "pool_bytes"_a = defaults.pool_bytes,
          "load_tuning"_a = defaults.load_tuning, nb::kw_only(), "shared"_a = true,
          "`backend` is 'auto', 'vulkan', 'webgpu', 'gl' or 'cpu', and `power` 'high' or 'low'.\n\n"
          "Equal arguments give the same device, which stays open. With `shared=False` it is a\n"
          "new one, which closes once nothing uses it.")
      .def_static(
          "is_available",
          [](const std::string& backend) {
            return without_gil([&] { return Device::is_available(backend); });
          },
          "backend"_a, "Whether `backend` has an adapter on this machine.")
      .def_prop_ro("info", &Device::info, "With the limits and features that are in force.")
      .def_prop_ro("monitor", &Device::monitor)
      .def_prop_ro("memory", &Device::memory)
      .def("synchronize", gil_free(&Device::synchronize),
           "Waits for all the work that was started.")
      .def("trim", gil_free(&Device::trim), "Frees the memory that is kept only for reuse.")
      .def("forget_tuning", gil_free(&Device::forget_tuning),
           "Deletes the winners that `Model.tune` has stored for this device.")
      .def(
          "__eq__",
          [](const Device& self, nb::handle other) {
            return nb::isinstance<Device>(other) && self == nb::cast<const Device&>(other);
          },
          "other"_a.none())
      .def("__hash__", [](const Device& self) { return reinterpret_cast<intptr_t>(&self.info()); })
      .def("__repr__",
           [](const Device& self) {
             return "<weft.Device " + self.info().backend + ": " + self.info().name + ">";
           })
      .def(
          "__deepcopy__", [](const Device& self, nb::handle) { return self; }, "memo"_a)
      .def("__reduce__", [](const Device& self) {
        const Choice& it = Devices::get().choice_of(self);
        const nb::tuple arguments = nb::make_tuple(it.backend, it.adapter, it.power, it.full_limits,
                                                   it.pool_bytes, it.load_tuning);
        return AnyObject(nb::make_tuple(nb::type<Device>(), arguments));
      });

  module.def(
      "devices", [] { return without_gil([] { return Device::list(); }); },
      "Every adapter of every backend, with its full limits and features.");
  module.def(
      "default_device", [] { return Devices::get().default_device(); },
      "The device that is used where none is named. At first it is `Device('auto')`.");
  module.def(
      "set_default_device",
      [](const DeviceLike& device) {
        Devices::get().set_default(device.is_none() ? std::nullopt
                                                    : std::optional(to_device(device)));
      },
      "device"_a.none(), "For all threads. None stands for `Device('auto')`.");
  module.def(
      "to_device", [](const DeviceLike& device) { return to_device(device); }, "device"_a.none());
}

}  // namespace weft::python
