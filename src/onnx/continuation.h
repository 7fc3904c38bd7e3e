// Graph breaks. A model whose shapes or control flow depend on its data runs in stages: where the
// importer needs a device value, the graph so far becomes a stage, and a Continuation resumes it.
#pragma once

#include <string_view>

#include "model/stage.h"
#include "onnx/constant_folder.h"

namespace weft::onnx {

/// The next stage imports the node at a graph break again. The log lets that node skip finished
/// work: each step that it takes finds its own entry, in the same order.
struct ReplayLog {
  struct Entry {
    Values values;
    /// For a loop with a graph break between trips: the values of the previous trip. A value that
    /// has changed becomes a parameter, so that one stage serves every trip.
    Values previous;
    bool is_final = true;
    bool is_between_trips = false;  // Otherwise the break is within the loop's body.

    bool operator==(const Entry&) const = default;
  };

  std::vector<Entry> entries;
  size_t next = 0;

  bool operator==(const ReplayLog&) const = default;
};

/// A graph, subgraph or function body that is partly imported.
struct Frame {
  size_t node = 0;
  /// The live values: those that this node or a later one reads.
  std::vector<std::pair<std::string_view, Value>> values;
  ReplayLog replay_log;

  bool operator==(const Frame&) const = default;
};

/// Thrown to end a stage. It collects the frames that it unwinds through, the innermost first.
struct GraphBreak {
  /// The value whose elements are needed, if any. It must be in one of the frames.
  Value read;
  /// The frames' Update nodes whose buffers are private to the interrupted loop.
  Values buffers;
  /// How many trips of the interrupted loop the stage holds.
  int64_t trips = 1;
  std::vector<Frame> frames;
  /// If set, the stage is abandoned, because only the device has this input's elements.
  std::optional<size_t> unknown_input;
};

/// The importer's position at a graph break.
struct Continuation final : model::Continuation {
  bool equals(const model::Continuation& other) const override {
    return parameters == other.parameters &&
           frames == static_cast<const Continuation&>(other).frames;
  }
  Shape numbers_in(const Array& read) const override;

  /// Each value in a frame is known at load, or is `ir::input` i for parameter i.
  std::vector<Frame> frames;
};

/// Ends `stage` at `graph_break`: adds the outputs that the next stage needs, and sets `next`.
/// Returns the outputs that may overwrite an input, because no later stage needs that input.
std::vector<ir::Donation> hand_over(GraphBreak graph_break, ConstantFolder& constant_folder,
                                    const model::ShapeClass& shape_class, model::Stage& stage);

/// The frames of `from`, with values for its parameters. Tensor number i is `ir::input` i.
std::vector<Frame> resume(const Continuation& from, const model::Arguments& arguments,
                          model::ShapeClass& shape_class, Weights& weights);

}  // namespace weft::onnx
