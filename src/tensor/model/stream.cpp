#include <weft/stream.h>

#include "model/stream.h"
#include "base/stop.h"

namespace weft {

class Stream::State {
 public:
  State(const Model& model, const StreamOptions& options)
      : model_(model),
        engine_(api::Engine::of(model.device())),
        runner_(api::ModelRunner::of(model), engine_, options) {}

  api::StreamRunner& runner() { return runner_; }

  NamedArrays run(const NamedArrays& inputs, const RunOptions& options) {
    api::ModelRunner::update_parameters(model_);
    const StopScope stop(options.should_stop);
    api::StreamRunner::Step step = runner_.start(inputs);
    api::finish(step, runner_, engine_);
    const std::vector<api::Stored> results = runner_.results(step);
    const std::vector<std::string> names = runner_.result_names();
    NamedArrays outputs;
    for (size_t i = 0; i < results.size(); ++i) {
      outputs.emplace(names[i], engine_.download(results[i]));
    }
    if (results.empty()) engine_.download(api::StreamRunner::witness(step));
    runner_.commit(step);
    return outputs;
  }

 private:
  Model model_;
  api::Engine& engine_;
  api::StreamRunner runner_;
};

Stream::Stream(const Model& model, const StreamOptions& options)
    : state_(std::make_unique<State>(model, options)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

NamedArrays Stream::run(const NamedArrays& inputs, const RunOptions& options) {
  return state_->run(inputs, options);
}
NamedArrays Stream::state() const { return state_->runner().state(); }
int64_t Stream::copied_bytes() const { return state_->runner().copied_bytes(); }
void Stream::reset() { state_->runner().reset(); }

}  // namespace weft
