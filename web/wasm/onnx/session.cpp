#include "web/wasm/onnx/session.h"

#include <algorithm>
#include <utility>

#include "model/inputs.h"
#include "onnx/model.h"
#include "web/wasm/reports.h"
#include "web/wasm/webgpu_device.h"

namespace weft::web {
namespace {

Json place_of(uint32_t job, const engine::DeviceArrayPtr& array) {
  const runtime::Value& value = engine::GpuArray::of(array);
  return Json::object({
      {"job", job},
      {"buffer", device::browser::handle_of(*value.memory->buffer())},
      {"offset", value.offset},
      {"size", stored_bytes(value.dtype, value.shape)},
      {"dtype", name_of(value.dtype)},
      {"shape", Json::array(value.shape)},
  });
}

/// The pairs of the model's state whose outputs are among `kept`.
std::vector<ir::Donation> kept_state(model::Runner& runner, const std::set<size_t>& kept) {
  const ModelInfo& info = runner.info();
  std::vector<ir::Donation> pairs;
  for (const model::State& state : runner.source().state()) {
    const auto position = [](const std::vector<ValueInfo>& values, const std::string& name) {
      return static_cast<size_t>(std::ranges::find(values, name, &ValueInfo::name) -
                                 values.begin());
    };
    const size_t input = position(info.inputs, state.input);
    const size_t output = position(info.outputs, state.output);
    if (input < info.inputs.size() && kept.contains(output)) {
      pairs.push_back({static_cast<int64_t>(input), output});
    }
  }
  return pairs;
}

}  // namespace

Session::Session(std::unique_ptr<device::Device> device)
    : engine_(std::move(device),
              {.on_warning = [](std::string_view message) { emit("warning", message); }},
              runtime::Waiting::Forbidden) {}

uint32_t Session::load(std::string name, const FileBytes& file, Precision precision) {
  const auto read_external = [this](const onnx::ExternalTensor& tensor) {
    return files_.read(tensor);
  };
  const auto on_progress = [](const Progress& progress) { emit("progress", to_json(progress)); };
  runner_.emplace(
      std::make_unique<onnx::Model>(onnx::ModelFile{file, read_external}, std::move(name)), engine_,
      engine::PrepareOptions{.on_progress = on_progress, .precision = precision}, size_ranges_);
  runner_->prepare_if_static();
  ahead_of_time_.emplace(runner());
  return add({.readback = engine_.fence()});
}

uint32_t Session::compile_ahead() {
  const int64_t known = runner().statistics().programs;
  for (model::AheadOfTime& compiler = ahead_of_time_.value(); !compiler.is_done();) {
    compiler.advance();
    if (runner().statistics().programs > known) return add({.readback = engine_.fence()});
  }
  return 0;
}

void Session::set_input(std::string name, Array array) {
  inputs_.insert_or_assign(std::move(name), std::move(array));
}

const device::Buffer& Session::reserve_input(std::string name, DType dtype, Shape shape) {
  runtime::check_tensor_limit(*engine_.runtime(), dtype, shape);
  const auto memory = std::make_shared<runtime::Allocation>(
      engine_.runtime(), stored_bytes(dtype, shape), runtime::Purpose::Tensors);
  const engine::DeviceArrayPtr array =
      std::make_shared<engine::GpuArray>(runtime::Value{memory, 0, dtype, std::move(shape)});
  inputs_.insert_or_assign(std::move(name), array);
  return *memory->buffer();
}

void Session::set_kept_input(std::string name, uint32_t value) {
  inputs_.insert_or_assign(std::move(name), kept_.at(value));
}

void Session::carry(std::string output, std::string input) {
  carried_.emplace(std::move(output), std::move(input));
}

void Session::clear_arguments() {
  inputs_.clear();
  carried_.clear();
  to_keep_.clear();
  located_.reset();
}

uint32_t Session::run(model::Placement placement) {
  if (to_keep_.empty()) {
    return add({.run = model::Run::start(runner(), inputs_, placement), .placement = placement});
  }
  // Appending to a cache leaves the caller's shorter value as it was, but a cache of fixed length
  // would change under it. While its memory is shared, a run copies it first.
  const auto shared = std::make_shared<std::vector<engine::DeviceArrayPtr>>();
  const auto protect = [this, shared](const model::CompiledStage& compiled,
                                      const auto& /*arguments*/,
                                      std::span<const model::RunValue> values) {
    for (const model::Cache& cache : compiled.stage.caches) {
      const engine::DeviceArrayPtr& past = values[cache.carried.input].device;
      if (past && cache.spare == 0) shared->push_back(engine_.share(past));
    }
  };
  model::Arguments arguments{.carried = kept_state(runner(), to_keep_)};
  std::vector<model::RunValue> ordered = model::in_input_order(runner().info(), inputs_, arguments);
  return add({.run = model::Run(runner(), std::move(ordered), std::move(arguments),
                                model::Placement::Device, {.on_stage = protect}),
              .placement = model::Placement::Device,
              .to_keep = to_keep_});
}

uint32_t Session::read_kept(uint32_t value) {
  const engine::DeviceArrayPtr array = runner().trimmed(kept_.at(value));
  return add(
      {.readback = engine_.read({&array, 1}, engine::Read::Elements), .has_host_outputs = true});
}

Json Session::locate_kept(uint32_t value) {
  located_ = runner().trimmed(kept_.at(value));
  return place_of(0, located_);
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
      collect(id, job);
    }
    return job.readback.value().is_ready();
  } catch (const std::exception&) {
    job.error = current_error();
    return true;
  }
}

void Session::collect(uint32_t id, Job& job) {
  std::vector<model::RunValue> outputs =
      std::exchange(job.run, std::nullopt).value().take_outputs();
  std::vector<engine::DeviceArrayPtr> all;
  std::vector<engine::DeviceArrayPtr> to_read;
  for (size_t i = 0; i < outputs.size(); ++i) {
    all.push_back(outputs[i].device);
    if (job.to_keep.empty()) {
      emit("output", place_of(id, all.back()));
    } else if (!job.to_keep.contains(i)) {
      to_read.push_back(all.back());
    }
  }
  if (!job.to_keep.empty()) job.outputs = std::move(outputs);
  job.has_host_outputs = !to_read.empty();
  job.readback = job.has_host_outputs ? engine_.read(to_read, engine::Read::Elements)
                                      : engine_.read(all, engine::Read::Status);
}

Json Session::outputs_of(Job& job) {
  if (job.run) job.outputs = job.run->take_outputs();
  const std::vector<Array> read = job.readback ? job.readback->arrays() : std::vector<Array>();
  if (job.has_host_outputs && job.outputs.empty()) job.outputs = {read.front()};
  std::vector<Json> outputs;
  auto next = read.begin();
  for (const model::RunValue& value : job.outputs) {
    if (job.to_keep.contains(outputs.size())) {
      kept_.emplace(++last_id_, value);
      outputs.push_back(Json::object({{"dtype", name_of(value.dtype)},
                                      {"shape", Json::array(value.shape)},
                                      {"kept", last_id_}}));
    } else {
      outputs.push_back(to_json(job.run ? value.host.value() : *next++));
    }
  }
  return Json::array(outputs);
}

void Session::report(uint32_t id, Job& job) {
  if (!job.error) {
    try {
      return emit("finished", Json::object({{"job", id}, {"outputs", outputs_of(job)}}));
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
