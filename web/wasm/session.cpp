#include "web/wasm/session.h"

#include "onnx/model.h"
#include "web/wasm/reports.h"
#include "web/wasm/webgpu_device.h"

namespace weft::web {
namespace {

void emit_output(uint32_t job, const runtime::Value& output) {
  emit("output", Json::object({
                     {"job", job},
                     {"buffer", device::browser::handle_of(*output.memory->buffer())},
                     {"offset", output.offset},
                     {"size", stored_bytes(output.dtype, output.shape)},
                     {"dtype", name_of(output.dtype)},
                     {"shape", Json::array(output.shape)},
                 }));
}

}  // namespace

Session::Session(std::unique_ptr<device::Device> device)
    : engine_(std::move(device),
              {.on_warning = [](std::string_view message) { emit("warning", message); }},
              runtime::Waiting::Forbidden) {}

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
  runner_.emplace(
      std::make_unique<onnx::Model>(onnx::ModelFile{file, open_external}, std::move(name)), engine_,
      engine::PrepareOptions{.on_progress = on_progress, .precision = precision}, size_ranges_);
  runner_->prepare_if_static();
  ahead_of_time_.emplace(runner());
  return add({.status = engine_.fence()});
}

uint32_t Session::compile_ahead() {
  const int64_t known = runner().statistics().programs;
  for (model::AheadOfTime& compiler = ahead_of_time_.value(); !compiler.is_done();) {
    compiler.advance();
    if (runner().statistics().programs > known) return add({.status = engine_.fence()});
  }
  return 0;
}

void Session::set_input(std::string name, Array array) {
  inputs_.insert_or_assign(std::move(name), std::move(array));
}

const device::Buffer& Session::reserve_input(std::string name, DType dtype, Shape shape) {
  const auto memory = std::make_shared<runtime::Allocation>(
      engine_.runtime(), stored_bytes(dtype, shape), runtime::Purpose::Tensors);
  const engine::DeviceArrayPtr array =
      std::make_shared<engine::GpuArray>(runtime::Value{memory, 0, dtype, std::move(shape)});
  inputs_.insert_or_assign(std::move(name), array);
  return *memory->buffer();
}

void Session::carry(std::string output, std::string input) {
  carried_.emplace(std::move(output), std::move(input));
}

void Session::clear_arguments() {
  inputs_.clear();
  carried_.clear();
}

uint32_t Session::run(model::Placement placement) {
  return add({.run = model::Run::start(runner(), inputs_, placement), .placement = placement});
}

uint32_t Session::open_stream() {
  NamedArrays initial;
  for (const auto& [name, value] : inputs_) initial.emplace(name, value.host.value());
  auto stream = std::make_shared<model::Stream>(runner(), carried_, initial);
  streams_[++last_id_] = std::move(stream);
  return last_id_;
}

uint32_t Session::run_stream(uint32_t id) {
  return add({streams_.at(id), stream(id).start(inputs_, model::Placement::Host)});
}

uint32_t Session::add(Job job) {
  advance(++last_id_, job);
  jobs_.emplace(last_id_, std::move(job));
  return last_id_;
}

bool Session::advance(uint32_t id, Job& job) {
  if (job.error) return true;
  try {
    if (job.run) {
      if (!job.run->poll()) return false;
      if (job.placement == model::Placement::Host) return true;
      std::vector<engine::DeviceArrayPtr> outputs;
      for (const model::RunValue& output : job.run->take_outputs()) {
        emit_output(id, engine::GpuArray::of(outputs.emplace_back(output.device)));
      }
      job.run.reset();
      job.status = engine_.read(outputs, engine::Read::Status);
    }
    return job.status.value().is_ready();
  } catch (const std::exception&) {
    job.error = current_error();
    return true;
  }
}

void Session::report(uint32_t id, Job& job) {
  if (!job.error) {
    try {
      if (job.status) job.status->arrays();
      const auto values = job.run ? job.run->take_outputs() : std::vector<model::RunValue>();
      const Json outputs =
          Json::array(values, [](const auto& x) { return to_json(x.host.value()); });
      return emit("finished", Json::object({{"job", id}, {"outputs", outputs}}));
    } catch (const std::exception&) {
      job.error = current_error();
    }
  }
  emit("failed", Json::object({{"job", id}, {"error", *job.error}}));
}

void Session::poll() {
  engine_.synchronize();
  bool is_oldest = true;  // Jobs are reported in order.
  for (auto job = jobs_.begin(); job != jobs_.end();) {
    is_oldest = advance(job->first, job->second) && is_oldest;
    if (is_oldest) report(job->first, job->second);
    job = is_oldest ? jobs_.erase(job) : std::next(job);
  }
}

}  // namespace weft::web
