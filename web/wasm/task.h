#pragma once

#include "model/stream.h"
#include "runtime/value.h"

namespace weft::web {

/// A run of a model or of a stream, which goes on as what it awaits is read back.
class Task {
 public:
  virtual ~Task() = default;

  virtual bool is_finished() const = 0;
  /// If it is null, the device should only catch up.
  virtual const api::Stored& awaited() const = 0;
  virtual void resume(const Array& read) = 0;

  /// Once it is finished. Reading them tells whether it failed.
  virtual std::vector<runtime::Value> take_outputs() = 0;
  virtual void succeed() {}
};

std::unique_ptr<Task> make_task(api::ModelRunner& model, api::StagedRun run);
std::unique_ptr<Task> make_task(std::shared_ptr<api::StreamRunner> stream,
                                api::StreamRunner::Step step);

}  // namespace weft::web
