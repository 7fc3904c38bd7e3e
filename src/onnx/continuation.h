// A model whose shapes or control flow depend on its data runs in stages. Where the importer cannot
// go on, it makes a cut: the graph so far is a stage, and a continuation says how the next begins.
#pragma once

#include <memory>
#include <string_view>

#include "model/stage.h"
#include "onnx/folder.h"

namespace weft::onnx {

/// The node at a cut is imported again by the next stage. Its journal lets it skip what it had
/// done: each step that it takes finds its own entry, in the same order.
struct Journal {
  struct Entry {
    ir::Values values;
    /// Of a loop that is cut between two trips, the values of the trip before. What has changed
    /// becomes a parameter, so that one stage serves every trip.
    ir::Values previous;
    bool is_final = true;

    bool operator==(const Entry&) const = default;
  };

  std::vector<Entry> entries;
  size_t next = 0;

  bool operator==(const Journal&) const = default;
};

/// A graph, subgraph or function body that is partly imported.
struct Frame {
  size_t node = 0;
  /// Those that this node or a later one reads.
  std::vector<std::pair<std::string_view, ir::Value>> values;
  Journal journal;

  bool operator==(const Frame&) const = default;
};

/// Thrown to end a stage. It collects the frames that it passes, the innermost first.
struct Cut {
  /// The value whose elements are needed, if any. It must be in one of the frames.
  ir::Value read;
  /// Updates, in the frames, of buffers that only the loop which is cut has ever seen.
  ir::Values buffers;
  std::vector<Frame> frames;
  /// If set, the stage is abandoned, because only the device has this input's elements.
  std::optional<size_t> unknown_input;
};

/// The importer's position at a cut.
struct Continuation final : model::Continuation {
  bool equals(const model::Continuation& other) const override {
    return parameters == other.parameters &&
           frames == static_cast<const Continuation&>(other).frames;
  }
  Shape numbers_in(const Array& read) const override;

  /// Their values are known at load, or are `ir::input` i for parameter i.
  std::vector<Frame> frames;
};

/// Ends `stage` at `cut`: adds the outputs that the next stage needs, and sets `next`. Returns the
/// outputs that update an input which no later stage needs.
std::vector<ir::Donation> hand_over(Cut cut, Folder& folder, const model::ShapeClass& shape_class,
                                    model::Stage& stage);

/// The frames of `from`, with values for its parameters. Tensor number i is `ir::input` i.
std::vector<Frame> resume(const Continuation& from, const model::Arguments& arguments,
                          model::ShapeClass& shape_class, Weights& weights);

}  // namespace weft::onnx
