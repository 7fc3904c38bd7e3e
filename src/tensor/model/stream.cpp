// The public Stream, which waits on the runs of a model::Stream.
#include <weft/stream.h>

#include "tensor/model/loaded_model.h"

namespace weft {

struct Stream::State {
  Model owner;
  model::Stream stream;
};

Stream::Stream(const Model& model, const StreamOptions& options) {
  model::Runner& runner = detail::LoadedModel::of(model).runner();
  state_ = std::make_unique<State>(State{model, {runner, options.carried, options.initial}});
}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

NamedArrays Stream::run(const NamedArrays& inputs, const RunOptions& options) {
  return detail::LoadedModel::of(state_->owner).run(inputs, options, &state_->stream);
}

template <typename>
NamedTensors Stream::run(const NamedTensors& inputs, const RunOptions& options) {
  return detail::LoadedModel::of(state_->owner).run(inputs, options, &state_->stream);
}
template NamedTensors Stream::run<void>(const NamedTensors&, const RunOptions&);

NamedArrays Stream::state() const { return state_->stream.state(); }
int64_t Stream::copied_bytes() const { return state_->stream.copied_bytes(); }
void Stream::reset() { state_->stream.reset(); }

}  // namespace weft
