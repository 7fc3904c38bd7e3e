// Stream: a model's state between runs, such as a decoder's KV cache. The state stays on the
// device, and each run that succeeds replaces it. A stream serves one thread and one run at a time.
#pragma once

#include "model/run.h"

namespace weft::model {

class Stream {
 public:
  /// `carried` maps outputs to the inputs that they feed. If it is empty, the state is what the
  /// source declares. `runner` must outlive the stream.
  Stream(Runner& runner, std::map<std::string, std::string> carried, const NamedArrays& initial);

  /// The run returns the outputs that are not carried. The state advances when those are taken. The
  /// stream must outlive the run.
  Run start(const NamedValues& inputs, Placement placement);
  /// The names of the outputs that are not carried.
  std::vector<std::string> output_names() const;

  /// A host copy of the inputs that the stream holds. Waits for the device.
  NamedArrays state() const;
  int64_t copied_bytes() const { return copied_bytes_; }
  void reset();

 private:
  /// One of the inputs that every run has.
  struct Slot {
    const ValueInfo* input;
    std::optional<size_t> fed_by;  // The output that is carried to this input.
    std::optional<Array> initial;
    std::optional<RunValue> value;  // Absent until a run has succeeded.

    bool is_held() const { return fed_by || initial; }
  };

  Slot& slot_of(const std::string& input);
  std::vector<ir::Donation> carried_pairs() const;
  bool is_carried(size_t output) const;
  Array first_value(const Slot& slot, const NamedValues& given) const;
  void commit(std::vector<RunValue>& outputs);

  Runner& runner_;
  std::vector<Slot> slots_;  // The model's inputs, and then the overridable ones that are held.
  int64_t copied_bytes_ = 0;
};

}  // namespace weft::model
