#include "calls.h"

#include <weft/error.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/os/fork.h"

namespace weft::python {
namespace {

constexpr std::chrono::milliseconds kSignalInterval{20};

/// Messages quote files, which may hold any bytes.
nb::object decode(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidArgument:
    case ErrorKind::InvalidFile: return PyExc_ValueError;
    case ErrorKind::Unsupported: return PyExc_NotImplementedError;
    case ErrorKind::OutOfMemory: return PyExc_MemoryError;
    case ErrorKind::Cancelled:
      return nb::module_::import_("weft._support").attr("CancelledError").ptr();
    default: return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object message = decode(error.what());
    if (const int code = error.system_error()) {
      // OSError turns itself into the subclass for that code.
      PyErr_SetObject(PyExc_OSError, nb::make_tuple(code, message).ptr());
    } else {
      PyErr_SetObject(exception_type(error.kind()), message.ptr());
    }
  }
}

/// Warnings and dropped references, queued until a thread holds the GIL and no library lock.
class Backlog {
 public:
  /// Never destroyed, as threads may outlive the static objects.
  static Backlog& get() {
    static auto* const backlog = new Backlog;
    return *backlog;
  }

  void add_warning(std::string_view message) {
    const std::lock_guard lock(mutex_);
    warnings_.emplace_back(message);
  }

  void add_reference(PyObject* object) {
    const std::lock_guard lock(mutex_);
    references_.push_back(object);
  }

  /// Called around `fork`, so that the child does not inherit a mutex that another thread holds.
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }

  void deliver() {
    std::unique_lock lock(mutex_);
    const std::vector<PyObject*> references = std::exchange(references_, {});
    const std::vector<std::string> warnings = std::exchange(warnings_, {});
    lock.unlock();
    for (PyObject* object : references) Py_DECREF(object);
    for (const std::string& message : warnings) {
      nb::module_::import_("weft._support").attr("warn")(decode(message));
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> warnings_;
  std::vector<PyObject*> references_;
};

std::atomic<int> calls_under_way = 0;

struct CallUnderWay {
  CallUnderWay() { ++calls_under_way; }
  CallUnderWay(const CallUnderWay&) = delete;
  CallUnderWay& operator=(const CallUnderWay&) = delete;
  ~CallUnderWay() { --calls_under_way; }
};

/// A driver's exit handlers would destroy the device while a daemon thread or abandoned work still
/// uses it. This handler is registered last, so it runs before the driver's.
void wait_for_calls_at_exit() {
  std::atexit([] {
    while (calls_under_way > 0) std::this_thread::sleep_for(kSignalInterval);
  });
}

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // An interpreter that is exiting unwinds its daemon threads, which would abort the process.
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_;
};

/// What an interruptible call shares with the thread that does its work.
struct Job {
  struct Report {
    std::string stage;
    int64_t done;
    int64_t total;
  };

  std::atomic<bool> is_abandoned = false;
  std::atomic<bool> should_stop = false;

  std::mutex mutex;
  std::condition_variable finished;
  bool is_finished = false;
  std::exception_ptr failure;
  std::vector<Report> reports;
};

thread_local Job* current_job = nullptr;

void work_on(Job& job, std::function<void()> work) {
  current_job = &job;
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  work = nullptr;
  const std::lock_guard lock(job.mutex);
  job.failure = failure;
  job.is_finished = true;
  job.finished.notify_one();
}

void check_for_stop(Job& job, const Watchers& watchers) {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  if (!watchers.should_stop.is_none() && nb::bool_(watchers.should_stop())) job.should_stop = true;
}

void watch(Job& job, const Watchers& watchers) {
  for (bool is_finished = false; !is_finished;) {
    std::vector<Job::Report> reports;
    call_without_gil([&] {
      std::unique_lock lock(job.mutex);
      is_finished = job.finished.wait_for(lock, kSignalInterval, [&] { return job.is_finished; });
      reports.swap(job.reports);
    });
    if (!watchers.on_progress.is_none()) {
      const nb::object progress = nb::module_::import_("weft._records").attr("Progress");
      for (const auto& [stage, done, total] : reports) {
        watchers.on_progress(progress(stage, done, total));
      }
    }
    if (!is_finished) check_for_stop(job, watchers);
  }
}

}  // namespace

void prepare_calls() {
  nb::register_exception_translator(translate);
  Py_AtExit(wait_for_calls_at_exit);
  on_fork([] { Backlog::get().lock(); }, [] { Backlog::get().unlock(); },
          [] {
            Backlog::get().unlock();
            calls_under_way = 0;  // The child has none of the calling threads.
          });
}

SharedObject share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* last) { Backlog::get().add_reference(last); }};
}

void queue_warning(std::string_view message) { Backlog::get().add_warning(message); }

void call_without_gil(const std::function<void()>& work) {
  std::exception_ptr failure;
  {
    const ReleasedGil released;
    const CallUnderWay call;
    try {
      work();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
  }
  Backlog::get().deliver();
  if (failure) std::rethrow_exception(failure);
}

void call_interruptibly(std::function<void()> work, const Watchers& watchers) {
  const auto job = std::make_shared<Job>();
  check_for_stop(*job, watchers);
  std::thread([call = std::make_unique<CallUnderWay>(), job, work = std::move(work)]() mutable {
    work_on(*job, std::exchange(work, nullptr));
  }).detach();
  try {
    watch(*job, watchers);
  } catch (const std::exception&) {
    job->is_abandoned = true;
    throw;
  }
  if (job->failure) std::rethrow_exception(std::exchange(job->failure, nullptr));
}

void report_progress(const Progress& progress) {
  if (current_job == nullptr) return;
  // Throwing stops `verify`, which has no `should_stop`, and keeps `tune` from storing results.
  if (current_job->is_abandoned) throw Error(ErrorKind::Cancelled, "the call was interrupted");
  const std::lock_guard lock(current_job->mutex);
  current_job->reports.push_back({std::string(progress.stage), progress.done, progress.total});
}

bool is_asked_to_stop() {
  return current_job != nullptr && (current_job->should_stop || current_job->is_abandoned);
}

}  // namespace weft::python
