// The public Stream, which waits on the runs of a model::Stream.
#include <weft/stream.h>

#include "base/stop.h"
#include "model/stream.h"
#include "tensor/model/loaded_model.h"

namespace weft {

struct Stream::State {
  Model owner;
  detail::LoadedModel& loaded;
  model::Stream stream;
  std::vector<std::string> output_names = stream.output_names();
};

Stream::Stream(const Model& model, const StreamOptions& options) {
  detail::LoadedModel& loaded = detail::LoadedModel::of(model);
  state_ = std::make_unique<State>(
      State{model, loaded, {loaded.runner(), options.carried, options.initial}});
}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

NamedArrays Stream::run(const NamedArrays& inputs, const RunOptions& options) {
  state_->loaded.updated_runner();
  const StopScope stop(options.should_stop);
  model::Run run = state_->stream.start({inputs.begin(), inputs.end()}, model::Placement::Host);
  return detail::to_arrays(state_->output_names, run.wait());
}

template <typename>
NamedTensors Stream::run(const NamedTensors& inputs, const RunOptions& options) {
  const model::NamedValues values = state_->loaded.values_of(inputs);
  state_->loaded.updated_runner();
  const StopScope stop(options.should_stop);
  model::Run run = state_->stream.start(values, model::Placement::Device);
  return state_->loaded.to_tensors(state_->output_names, run.wait());
}
template NamedTensors Stream::run<void>(const NamedTensors&, const RunOptions&);

NamedArrays Stream::state() const { return state_->stream.state(); }
int64_t Stream::copied_bytes() const { return state_->stream.copied_bytes(); }
void Stream::reset() { state_->stream.reset(); }

}  // namespace weft
