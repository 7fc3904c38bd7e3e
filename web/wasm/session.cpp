#include "web/wasm/session.h"

#include "base/error.h"
#include "web/wasm/reports.h"

namespace weft::web {
namespace {

void emit_result(uint32_t job, const runtime::Download& download) {
  try {
    const std::vector<Array> arrays = download.arrays();
    const Json outputs = Json::array(arrays, [](const Array& array) { return to_json(array); });
    emit("finished", Json::object({{"job", job}, {"outputs", outputs}}));
  } catch (const std::exception&) {
    emit("failed", Json::object({{"job", job}, {"error", current_error()}}));
  }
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
  // The device works in order, so once this is back, the weights are there.
  const runtime::Value marker = runtime::upload(runtime_, Array({1}, std::vector{0}));
  return start_job({&marker, 1});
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

uint32_t Session::run(bool on_device,
                      const std::function<void(const runtime::Value&)>& on_started) {
  const std::vector<Input> inputs = api::in_input_order(model().info(), std::exchange(inputs_, {}));
  const auto contents = [&](size_t i) {
    if (inputs[i].contents) return *inputs[i].contents;
    fail(ErrorKind::InvalidArgument,
         "the model's kernels depend on the values of input '{}', so it cannot be a GPUBuffer",
         model().info().inputs[i].name);
  };
  std::vector<api::Stored> values;
  for (const Input& input : inputs) values.push_back(input.value);

  std::vector<runtime::Value> outputs;
  for (const api::Stored& output :
       model().run(values, {model().checked_shapes(inputs), contents})) {
    outputs.push_back(api::value_of(output));
    if (!on_device) continue;
    on_started(outputs.back());
    outputs.back().shape = {0};  // Reading none of it still tells whether the run failed.
  }
  return start_job(outputs);
}

uint32_t Session::start_job(std::span<const runtime::Value> values) {
  jobs_.try_emplace(++last_job_, *runtime_, values);
  runtime_->device().flush();
  return last_job_;
}

void Session::poll() {
  runtime_->device().poll(false);
  while (!jobs_.empty() && jobs_.begin()->second.is_ready()) {
    const auto job = jobs_.extract(jobs_.begin());
    emit_result(job.key(), job.mapped());
  }
}

}  // namespace weft::web
