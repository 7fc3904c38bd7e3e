// Stage: the graph that a source builds. A plan has no branches and no data-dependent shapes, so a
// model with either runs as several stages, each of which hands its live values to the next.
#pragma once

#include <memory>

#include "model/shape_class.h"

namespace weft::model {

/// A value that one stage passes to the next.
struct Parameter {
  enum class Kind : uint8_t {
    Tensor,   // Stays on the device.
    Numbers,  // Computed from sizes, so the host has them.
    Read,     // Read back from the device.
  };

  Kind kind;
  DType dtype;
  Shape shape;  // Unused for a Tensor.
  /// A Tensor's axes, or else the elements. `Arguments::shapes` gives their values in each run.
  std::vector<StageSize> sizes;

  bool operator==(const Parameter&) const = default;
};

/// Where a later stage begins. A source derives from it to record its position in the model.
struct Continuation {
  virtual ~Continuation() = default;
  /// Whether `other`, which has the same source, may share this one's compiled stages.
  virtual bool equals(const Continuation& other) const = 0;
  /// The entry of `Arguments::shapes` for the parameter that was read back: its elements, if the
  /// next stage takes them as symbols. Otherwise empty, and that stage is specialised on them.
  virtual Shape numbers_in(const Array& /*read*/) const { return {}; }

  std::vector<Parameter> parameters;
};

/// How a stage that is not the last one ends.
struct Handover {
  /// Where a parameter comes from: an input or an output of this stage's graph, or else `sizes`.
  struct Origin {
    std::optional<int64_t> input;
    std::optional<size_t> output;
    Dims sizes;  // The shape of that input or output, or else the parameter's elements.
  };

  std::shared_ptr<const Continuation> to;
  std::vector<Origin> origins;
  int64_t trips = 1;  // Of a loop. Each counts as a stage, towards a run's limit.
  std::string node;   // The name of the node that ends the stage.
  std::string place;  // For messages, such as "node 'find' (NonZero)".
};

/// State that a stage updates in place. Its input and its output are one buffer, whose extent along
/// `axis` is `length + spare`. model/cache.h declares caches and provides their buffers.
struct Cache {
  ir::Donation carried;
  int axis;
  Dim length;  // The part that is in use after the run.
  Dim spare;   // A symbol that caches of one length share, or zero if the length is fixed.
  /// Set if the stage is known to write only beyond its input's length.
  bool only_appends = false;
};

struct Stage {
  /// In a first stage, `ir::input` i is the model's input i; in a last one, output i is the model's
  /// output i. An input need not be read, and an output may be any node.
  ir::Graph graph;
  std::vector<Cache> caches;
  /// Whether the graph takes one of model::RandomKeys after its other inputs.
  bool is_random = false;
  /// Set if the model continues in a further stage. The outputs are then what that stage needs.
  std::optional<Handover> next;
  /// The arguments that the graph is right for. `build_stage` sets it.
  ShapeClass shape_class;
};

}  // namespace weft::model
