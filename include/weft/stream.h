/// Stream: runs of a model that carry state, such as a KV cache, from one to the next.
#pragma once

#include <weft/model.h>

#include <map>
#include <memory>
#include <string>

namespace weft {

struct StreamOptions {
  /// The input that each of these outputs feeds on the next run. If it is empty, an output with
  /// "present" in its name feeds the input that has "past_key_values" or "past" in its place.
  std::map<std::string, std::string> carried;
  /// What carried inputs start as. By default they are zeros: a dynamic axis is as long as the axis
  /// of that name in the first run's inputs, or else empty. Any other input that is given here
  /// stays on the device as it is, as an encoder's output might.
  NamedArrays initial;
};

/// Runs of a model that each carry on from the last, as a decoder's do. What is carried stays on
/// the device, and a KV cache grows in place.
///
/// It is for one thread at a time. A model may have many streams, which share its weights.
class Stream {
 public:
  explicit Stream(const Model& model, const StreamOptions& options = {});
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// Takes the inputs that the stream does not hold, and gives the outputs that it does not carry.
  /// A run that throws leaves the stream unchanged.
  NamedArrays run(const NamedArrays& inputs, const RunOptions& options = {});
  /// Starts a run whose inputs and outputs stay on the device, and does not wait for it. An error
  /// that only running can find, such as an index out of range, is thrown when an output is read,
  /// and by the outputs of every later run until `reset`.
  template <typename = void>  // So that a braced list of Arrays goes to the overload above.
  NamedTensors run(const NamedTensors& inputs, const RunOptions& options = {});

  /// A copy of the inputs that the stream holds. As `StreamOptions::initial`, it forks the stream.
  NamedArrays state() const;
  /// The size of the carried values that the last run wrote anew, as they could not grow in place.
  int64_t copied_bytes() const;
  /// Starts again from the initial values.
  void reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
