#include "runtime/executor.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"

namespace weft::runtime {
namespace {

using Kind = plan::Slot::Kind;

template <typename T>
const T& input_of(const plan::Slot& slot, std::span<const T> inputs) {
  ensure(slot.index < std::ssize(inputs), "a run lacks one of its plan's inputs");
  return inputs[slot.index];
}

void check_fits(DType dtype, const Shape& shape, int64_t slot_bytes) {
  ensure(round_up(stored_bytes(dtype, shape), plan::kBufferGranule) == slot_bytes,
         "an input's size is not the one that its plan expects");
}

}  // namespace

Executor::Executor(RuntimePtr runtime, std::shared_ptr<Scratch> scratch, plan::Plan plan,
                   std::vector<Constant> constants)
    : runtime_(std::move(runtime)),
      scratch_(std::move(scratch)),
      plan_(std::make_shared<const plan::Plan>(std::move(plan))),
      constants_(std::move(constants)),
      is_written_(plan_->slots.size()) {
  const auto lock = runtime_->lock();
  for (const plan::Dispatch& dispatch : plan_->dispatches) {
    const std::vector<bool>& writes = plan_->programs[dispatch.program].writes;
    for (size_t i = 0; i < writes.size(); ++i) {
      if (writes[i]) is_written_[dispatch.bindings[i].slot] = true;
    }
  }
  for (const Constant& constant : constants_) {
    if (!constant) continue;
    statistics_.constant_bytes += stored_bytes(constant->dtype, constant->shape);
    inherit_outcomes(constant_outcomes_, constant->outcomes);
  }
  recorder_ = std::make_unique<Recorder>(runtime_, *plan_);
}

Executor::~Executor() {
  if (!are_drivers_usable()) {
    leak(std::move(recorder_));
    return;
  }
  const auto lock = runtime_->lock();
  recorder_.reset();
}

std::vector<Value> Executor::run(std::span<const Value* const> inputs, const SymbolValues& sizes,
                                 Purpose results) {
  const auto lock = runtime_->lock_cancellably();
  const Layout& layout = recorder_->select(sizes);
  std::vector<Place> places(plan_->slots.size());
  Outcomes outcomes;
  bool overwrites = false;
  for (size_t i = 0; i < places.size(); ++i) {
    const plan::Slot& slot = plan_->slots[i];
    if (slot.kind == Kind::Result) {
      places[i] = {std::make_shared<Allocation>(runtime_, layout.slot_bytes[i], results)};
    } else if (slot.kind == Kind::Input) {
      const Value* input = input_of(slot, inputs);
      check_fits(input->dtype, input->shape, layout.slot_bytes[i]);
      const bool needs_copy = is_written_[i] && (input->memory.use_count() > 1 ||
                                                 std::ranges::count(inputs, input) > 1);
      places[i] = needs_copy ? copy_of(*input) : Place{input->memory, input->offset};
      overwrites = overwrites || (is_written_[i] && !needs_copy);
      inherit_outcomes(outcomes, input->outcomes);
    }
  }
  fill_remaining(places, layout);
  std::vector<Value> outputs = launch(places, layout, sizes, std::move(outcomes), overwrites);
  runtime_->retry_on_oom([&] { runtime_->device().flush(); });
  return outputs;
}

Readback Executor::run(std::span<const Array> inputs, const SymbolValues& sizes,
                       const device::TimingCallback& on_times) {
  const auto lock = runtime_->lock_cancellably();
  const Layout& layout = recorder_->select(sizes);
  std::vector<Place> places(plan_->slots.size());
  fill_remaining(places, layout);
  for (size_t i = 0; i < places.size(); ++i) {
    if (plan_->slots[i].kind != Kind::Input) continue;
    const Array& input = input_of(plan_->slots[i], inputs);
    check_tensor_limit(*runtime_, input.dtype(), input.shape());
    check_fits(input.dtype(), input.shape(), layout.slot_bytes[i]);
    places[i].memory->write(0, input.bytes());
  }
  return read(*runtime_, launch(places, layout, sizes, {}, /*overwrites=*/false, on_times));
}

Executor::Statistics Executor::statistics() const {
  const auto lock = runtime_->lock_cancellably();
  return statistics_;
}

Place Executor::copy_of(const Value& value) {
  const int64_t bytes = round_up(stored_bytes(value.dtype, value.shape), plan::kBufferGranule);
  Place copy{std::make_shared<Allocation>(runtime_, bytes, Purpose::Tensors)};
  device::Device& device = runtime_->device();
  std::vector<device::Command> commands;
  for (const Allocation::Piece& piece : value.memory->pieces(value.offset, bytes)) {
    commands.emplace_back(device::Copy{{piece.buffer.get(), piece.offset, piece.size},
                                       copy.memory->range(piece.done, piece.size)});
  }
  runtime_->retry_on_oom([&] { device.submit(device.record(commands)); });
  return copy;
}

void Executor::fill_remaining(std::vector<Place>& places, const Layout& layout) {
  std::vector<Place*> open;
  std::vector<Scratch::Request> requests;
  for (size_t i = 0; i < places.size(); ++i) {
    if (constants_[i]) places[i] = {constants_[i]->memory, constants_[i]->offset};
    if (places[i].memory) continue;
    open.push_back(&places[i]);
    requests.push_back({layout.slot_bytes[i], plan_->slots[i].format});
  }
  std::vector<AllocationPtr> lent = scratch_->lend(requests);
  for (size_t i = 0; i < open.size(); ++i) open[i]->memory = std::move(lent[i]);
}

std::vector<Value> Executor::launch(std::span<const Place> places, const Layout& layout,
                                    const SymbolValues& sizes, Outcomes outcomes, bool overwrites,
                                    const device::TimingCallback& on_times) {
  inherit_outcomes(outcomes, constant_outcomes_);
  if (!layout.launches.empty()) {
    const device::BatchPtr& batch = recorder_->batch(places);
    if (on_times) {
      runtime_->retry_on_oom([&] { runtime_->device().submit_timed(batch, on_times); });
    } else {
      runtime_->submit(batch, [&] { return describe_launches(*plan_, sizes, layout); });
    }
  }
  // A fault word that was constant-folded is valid even if nothing runs. A Fault slot is not,
  // because only a batch clears it.
  if (const auto slot = plan_->fault_slot;
      slot && (!layout.launches.empty() || constants_[*slot])) {
    outcomes.push_back(read_fault(places[*slot], overwrites));
  }
  statistics_.dispatches = std::ssize(layout.launches);
  statistics_.live_bytes = layout.live_bytes;

  std::vector<Value> outputs;
  for (size_t i = 0; i < plan_->outputs.size(); ++i) {
    const plan::Output& output = plan_->outputs[i];
    const Place& place = places[output.slot];
    const Shape& shape = layout.output_shapes[i];
    // An empty tensor may start at its buffer's end, where it could not be bound.
    const int64_t offset =
        stored_bytes(output.dtype, shape) > 0 ? place.offset + output.byte_offset : 0;
    outputs.push_back({place.memory, offset, output.dtype, shape, outcomes});
  }
  return outputs;
}

std::shared_ptr<const Outcome> Executor::read_fault(const Place& place, bool overwrites) {
  const auto outcome = std::make_shared<Outcome>();
  const auto fault = std::make_shared<uint32_t>();
  const auto on_read = [outcome, fault, plan = plan_](const std::optional<Error>& error) {
    if (error) {
      outcome->error.emplace(error->kind(),
                             fmt::format("a run's results are lost: {}", error->what()));
    } else if (*fault > plan->faults.size()) {
      outcome->error.emplace(ErrorKind::Internal, "a kernel reported a fault that its plan lacks");
    } else if (*fault > 0) {
      outcome->error.emplace(ErrorKind::InvalidArgument, plan->faults[*fault - 1]);
    }
    outcome->known = true;
  };
  const auto bytes = std::as_writable_bytes(std::span(fault.get(), 1));
  try {
    runtime_->retry_on_oom(
        [&] { runtime_->device().read(place.memory->buffer(), 0, bytes, on_read); });
  } catch (const Error& error) {
    // If a run throws, the caller assumes that its inputs were not overwritten.
    if (!overwrites || error.kind() != ErrorKind::OutOfMemory) throw;
    on_read(error);
  }
  return outcome;
}

}  // namespace weft::runtime
