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
                     {"dtype", name_of(storage_type(output.dtype))},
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
  api::Stored value = engine_->upload(array);
  inputs_[std::move(name)] = {std::move(value), std::move(array)};
}

const device::Buffer& Session::reserve_input(std::string name, DType dtype, Shape shape) {
  const auto memory = std::make_shared<runtime::Allocation>(
      runtime_, runtime::stored_bytes(dtype, shape), runtime::Purpose::Tensors);
  inputs_[std::move(name)] = {api::to_stored({memory, 0, dtype, std::move(shape)})};
  return *memory->buffer();
}

uint32_t Session::run(bool on_device) {
  const std::vector<Input> inputs = api::in_input_order(model().info(), std::exchange(inputs_, {}));
  const auto contents = [&](size_t i) {
    if (inputs[i].contents) return *inputs[i].contents;
    fail(ErrorKind::InvalidArgument,
         "the model's kernels depend on the values of input '{}', so it cannot be a GPUBuffer",
         model().info().inputs[i].name);
  };
  std::vector<api::Stored> values;
  for (const Input& input : inputs) values.push_back(input.value);
  return add({on_device, model().start(values, {model().checked_shapes(inputs), contents})});
}

runtime::Value Session::marker() { return runtime::upload(runtime_, Array({1}, std::vector{0})); }

uint32_t Session::add(Job job) {
  start_reading(++last_job_, job);
  jobs_.emplace(last_job_, std::move(job));
  return last_job_;
}

void Session::start_reading(uint32_t id, Job& job) {
  std::vector<runtime::Value> values;
  if (job.run && job.run->is_finished()) {
    for (const api::Stored& output : job.run->outputs()) {
      values.push_back(api::value_of(output));
      if (!job.on_device) continue;
      offer(id, values.back());
      values.back().shape = {0};  // Reading none of it still tells whether the run failed.
    }
    job.run.reset();
  } else {
    values.push_back(job.run && job.run->awaited() ? api::value_of(job.run->awaited()) : marker());
  }
  job.reading.emplace(*runtime_, values);
  runtime_->device().flush();
}

void Session::resume(uint32_t id, Job& job) {
  try {
    const Array read = job.reading->arrays().front();
    if (job.run->awaited()) job.run->supply(read);
    model().advance(*job.run);
    start_reading(id, job);
  } catch (const std::exception&) {
    job.error = current_error();
    job.run.reset();
  }
}

void Session::report(uint32_t id, Job& job) {
  if (!job.error) {
    try {
      const std::vector<Array> arrays = job.reading->arrays();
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
    while (job.run && job.reading->is_ready()) resume(id, job);
  }
  while (!jobs_.empty()) {
    auto& [id, job] = *jobs_.begin();
    if (job.run || !(job.error || job.reading->is_ready())) break;
    report(id, job);
    jobs_.erase(jobs_.begin());
  }
}

}  // namespace weft::web
