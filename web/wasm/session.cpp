#include "web/wasm/session.h"

#include "base/error.h"
#include "web/wasm/reports.h"
#include "web/wasm/webgpu_device.h"

namespace weft::web {
namespace {

void offer(uint32_t job, const runtime::Value& output) {
  emit("output", Json::object({
                     {"job", job},
                     {"buffer", device::browser::handle_of(*output.memory->buffer())},
                     {"offset", output.offset},
                     {"size", runtime::stored_bytes(output.dtype, output.shape)},
                     {"dtype", name_of(output.dtype)},
                     {"shape", Json::array(output.shape)},
                 }));
}

}  // namespace

Session::Session(std::unique_ptr<device::Device> device)
    : runtime_(std::make_shared<runtime::Runtime>(
          std::move(device),
          DeviceOptions{.on_warning = [](std::string_view message) { emit("warning", message); }},
          runtime::Waiting::Forbidden)),
      engine_(api::make_gpu_engine(runtime_)) {}

void Session::add_file(std::string location, onnx::FileBytes file) {
  files_.insert_or_assign(std::move(location), std::move(file));
}

uint32_t Session::load(std::string name, const onnx::FileBytes& file, Precision precision) {
  const auto open_external = [this](std::string_view location) {
    const auto found = files_.find(location);
    if (found == files_.end()) fail(ErrorKind::InvalidFile, "'{}' was not given", location);
    return found->second;
  };
  const auto on_progress = [](const Progress& progress) { emit("progress", to_json(progress)); };
  model_.emplace(onnx::Model::from_bytes(file.bytes, file.owner, std::move(name), open_external),
                 *engine_, ModelOptions{.on_progress = on_progress, .precision = precision});
  return add({});
}

void Session::set_input(std::string name, Array array) {
  arguments_.on_host.insert_or_assign(std::move(name), std::move(array));
}

const device::Buffer& Session::reserve_input(std::string name, DType dtype, Shape shape) {
  const auto memory = std::make_shared<runtime::Allocation>(
      runtime_, runtime::stored_bytes(dtype, shape), runtime::Purpose::Tensors);
  arguments_.on_device[std::move(name)] = api::to_stored({memory, 0, dtype, std::move(shape)});
  return *memory->buffer();
}

uint32_t Session::run(bool on_device) {
  const ModelInfo& info = model().info();
  arguments_.on_host = api::with_declared_types(info, std::move(arguments_.on_host), *engine_);
  for (const auto& [name, array] : arguments_.on_host) {
    arguments_.on_device[name] = engine_->upload(array);
  }
  const std::vector<api::Stored> inputs = api::in_input_order(info, arguments_.on_device);
  onnx::Arguments arguments{.overridden = api::overridden_by(info, arguments_.on_device)};
  arguments.contents = [&](size_t i) {
    const std::string& name = api::input_at(info, arguments, i).name;
    const auto found = arguments_.on_host.find(name);
    if (found != arguments_.on_host.end()) return found->second;
    fail(ErrorKind::InvalidArgument,
         "the model's kernels depend on the values of input '{}', so it cannot be a GPUBuffer",
         name);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    api::check_input(api::input_at(info, arguments, i), inputs[i]->dtype(), inputs[i]->shape());
    arguments.shapes.push_back(inputs[i]->shape());
  }
  return add({make_task(model(), model().start(inputs, arguments)), on_device});
}

void Session::carry(std::string output, std::string input) {
  arguments_.carried.emplace(std::move(output), std::move(input));
}

uint32_t Session::open_stream() {
  auto stream = std::make_shared<api::StreamRunner>(
      model(), *engine_,
      StreamOptions{std::move(arguments_.carried), std::move(arguments_.on_host)});
  streams_[++last_id_] = std::move(stream);
  return last_id_;
}

uint32_t Session::run_stream(uint32_t id) {
  return add({make_task(streams_.at(id), stream(id).start(arguments_.on_host))});
}

runtime::Value Session::marker() { return runtime::upload(runtime_, Array({1}, std::vector{0})); }

uint32_t Session::add(Job job) {
  start_reading(++last_id_, job);
  jobs_.emplace(last_id_, std::move(job));
  return last_id_;
}

void Session::start_reading(uint32_t id, Job& job) {
  std::vector<runtime::Value> values;
  if (job.task && job.task->is_finished()) {
    values = job.task->take_outputs();
    for (runtime::Value& value : values) {
      if (!job.on_device) break;
      offer(id, value);
      value.shape = {0};  // Reading none of it still tells whether the run failed.
    }
  } else {
    const bool awaits = job.task && job.task->awaited();
    values.push_back(awaits ? api::value_of(job.task->awaited()) : marker());
  }
  runtime_->with_room([&] {
    job.reading.emplace(*runtime_, values);
    runtime_->device().flush();
  });
}

void Session::resume(uint32_t id, Job& job) {
  try {
    job.task->resume(job.reading->arrays().front());
    start_reading(id, job);
  } catch (const std::exception&) {
    job.error = current_error();
  }
}

void Session::report(uint32_t id, Job& job) {
  if (!job.error) {
    try {
      const std::vector<Array> arrays = job.reading->arrays();
      if (job.task) job.task->succeed();
      const Json outputs = Json::array(arrays, [](const Array& array) { return to_json(array); });
      return emit("finished", Json::object({{"job", id}, {"outputs", outputs}}));
    } catch (const std::exception&) {
      job.error = current_error();
    }
  }
  emit("failed", Json::object({{"job", id}, {"error", *job.error}}));
}

void Session::poll() {
  runtime_->device().poll(false);
  for (auto& [id, job] : jobs_) {
    // A read of no bytes may be ready at once.
    while (job.is_under_way() && job.reading->is_ready()) resume(id, job);
  }
  while (!jobs_.empty()) {
    auto& [id, job] = *jobs_.begin();
    if (job.is_under_way() || !(job.error || job.reading->is_ready())) break;
    report(id, job);
    jobs_.erase(jobs_.begin());
  }
}

}  // namespace weft::web
