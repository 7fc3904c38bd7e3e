// A model whose shapes or control flow depend on its data runs in stages. Where the importer cannot
// go on, it makes a cut: the graph so far is a stage, and a continuation says how the next begins.
#pragma once

#include <memory>
#include <string_view>

#include "onnx/folder.h"
#include "model/shape_class.h"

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
};

/// A value that one stage passes to the next.
struct Parameter {
  enum class Kind : uint8_t {
    Tensor,   // Stays on the device.
    Numbers,  // Follow from sizes, so the host has them.
    Read,     // Is read back.
  };

  Kind kind;
  DType dtype;
  Shape shape;  // Unless it is a Tensor.
  /// A Tensor's axes, or else the elements. `Arguments::shapes` gives the same in each run.
  std::vector<Extent> extents;

  bool operator==(const Parameter&) const = default;
};

/// Where a stage begins. Equal continuations can share their stages.
struct Continuation {
  /// Their values are known at load, or are `ir::input` i for parameter i.
  std::vector<Frame> frames;
  std::vector<Parameter> parameters;

  bool operator==(const Continuation&) const = default;
};

/// How a stage that is not the last one ends.
struct Handover {
  /// Of a parameter: an input or an output of this stage's graph, or else `numbers`.
  struct Origin {
    std::optional<int64_t> input;
    std::optional<size_t> output;
    Dims numbers;
  };

  std::shared_ptr<const Continuation> to;
  std::vector<Origin> origins;
  /// The outputs that update an input which no later stage needs.
  std::vector<ir::Donation> overwritable;
  /// Such as "node 'find' (NonZero)".
  std::string place;
};

/// Ends a stage at `cut`, and adds to `outputs` what its graph must compute.
Handover hand_over(Cut cut, Folder& folder, const ShapeClass& shape_class, ir::Values& outputs);

/// The frames of `from`, with values for its parameters. Tensor number i is `ir::input` i.
std::vector<Frame> resume(const Continuation& from, const Arguments& arguments,
                          ShapeClass& shape_class, Weights& weights);

/// What `Arguments::shapes` holds for a parameter that was read back: its elements, if they are a
/// few whole numbers and so can be symbols. Otherwise nothing, and the stage is made for them.
Shape numbers_in(const Array& array);

}  // namespace weft::onnx
