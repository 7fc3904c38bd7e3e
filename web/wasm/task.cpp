#include "web/wasm/task.h"

#include <utility>

#include "engine/gpu_engine.h"

namespace weft::web {
namespace {

std::vector<runtime::Value> values_of(const std::vector<api::Stored>& stored) {
  std::vector<runtime::Value> values;
  for (const api::Stored& value : stored) values.push_back(api::value_of(value));
  return values;
}

class ModelTask final : public Task {
 public:
  ModelTask(api::ModelRunner& model, api::StagedRun run) : model_(model), run_(std::move(run)) {}

  bool is_finished() const override { return run_.is_finished(); }
  const api::Stored& awaited() const override { return run_.awaited(); }

  void resume(const Array& read) override {
    if (awaited()) run_.supply(read);
    model_.advance(run_);
  }

  std::vector<runtime::Value> take_outputs() override {
    return values_of(std::exchange(run_, {}).outputs());
  }

 private:
  api::ModelRunner& model_;
  api::StagedRun run_;
};

class StreamTask final : public Task {
 public:
  StreamTask(std::shared_ptr<api::StreamRunner> stream, api::StreamRunner::Step step)
      : stream_(std::move(stream)), step_(std::move(step)) {}

  bool is_finished() const override { return step_.is_finished(); }
  const api::Stored& awaited() const override { return step_.awaited(); }

  void resume(const Array& read) override {
    if (awaited()) step_.supply(read);
    stream_->advance(step_);
  }

  std::vector<runtime::Value> take_outputs() override {
    std::vector<runtime::Value> values = values_of(stream_->results(step_));
    if (values.empty()) {
      values.emplace_back(api::value_of(api::StreamRunner::witness(step_))).shape = {0};
    }
    return values;
  }

  void succeed() override { stream_->commit(step_); }

 private:
  std::shared_ptr<api::StreamRunner> stream_;
  api::StreamRunner::Step step_;
};

}  // namespace

std::unique_ptr<Task> make_task(api::ModelRunner& model, api::StagedRun run) {
  return std::make_unique<ModelTask>(model, std::move(run));
}

std::unique_ptr<Task> make_task(std::shared_ptr<api::StreamRunner> stream,
                                api::StreamRunner::Step step) {
  return std::make_unique<StreamTask>(std::move(stream), std::move(step));
}

}  // namespace weft::web
