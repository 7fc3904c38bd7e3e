// Calling the library from Python: the GIL, Ctrl-C, warnings and errors.
//
// The library reports warnings and progress, and drops references, while it holds its own locks. A
// thread that waited for the GIL there could deadlock with one that holds the GIL and wants such a
// lock. So all of that is queued, and handed to Python once the locks are released.
#pragma once

#include <nanobind/nanobind.h>
#include <weft/device_info.h>

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

namespace weft::python {

namespace nb = nanobind;

/// Translates `weft::Error`, and makes the process wait at its exit for calls in progress.
void prepare_calls();

/// A reference to a Python object that any thread may copy and drop, without the GIL.
using SharedObject = std::shared_ptr<PyObject>;
SharedObject share(nb::handle object);

/// For `DeviceOptions::on_warning`. Python gets the warning at the end of the call.
void queue_warning(std::string_view message);

void call_without_gil(const std::function<void()>& work);

/// Runs `work`, which may wait or take long, without the GIL.
template <typename Work>
auto without_gil(const Work& work) {
  if constexpr (std::is_void_v<decltype(work())>) {
    call_without_gil(std::cref(work));
  } else {
    std::optional<decltype(work())> result;
    call_without_gil([&] { result.emplace(work()); });
    return std::move(*result);
  }
}

/// Wraps a const method so that nanobind calls it without the GIL. `Self` is the bound class, if
/// that derives from the method's class.
template <typename Self = void, typename Result, typename Class, typename... Parameters>
auto gil_free(Result (Class::*method)(Parameters...) const) {
  using Bound = std::conditional_t<std::is_void_v<Self>, Class, Self>;
  return [method](const Bound& self, Parameters... arguments) {
    return without_gil([&] { return (self.*method)(arguments...); });
  };
}

/// The Python callbacks of an interruptible call. Each may be None.
struct Watchers {
  nb::handle on_progress = nb::none();
  nb::handle should_stop = nb::none();
};

void call_interruptibly(std::function<void()> work, const Watchers& watchers);

/// Runs `work` on a new thread, while the caller handles signals and calls `watchers`. If either
/// raises, the work is abandoned and asked to stop, so `work` must own everything that it uses.
template <typename Work>
auto interruptibly(Work work, const Watchers& watchers) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  call_interruptibly([result, work = std::move(work)] { result->emplace(work()); }, watchers);
  return std::move(**result);
}

/// The library callbacks for interruptible work. In any other call they do nothing.
void report_progress(const Progress& progress);
bool is_asked_to_stop();

}  // namespace weft::python
