// Source: the interface between a model format and the code that runs models. A source declares its
// inputs, weights and state, and builds a graph for a class of shapes.
#pragma once

#include <weft/model_info.h>

#include <variant>

#include "base/limits.h"
#include "model/stage.h"

namespace weft::model {

/// What a source returns if its graph depends on the elements of an input, such as Reshape's shape,
/// and `Arguments::contents` lacks them. The caller reads them back and asks again.
struct ContentsNeeded {
  size_t input;
};

template <typename T>
using OrNeeded = std::variant<T, ContentsNeeded>;

/// An output that is the next run's value of an input. A stream keeps it on the device.
struct State {
  std::string output;
  std::string input;
  /// The axis along which the state grows with each run, as a KV cache does.
  std::optional<size_t> growing_axis;
};

/// A weight that a user can assign to.
struct Variable {
  Array value;
  bool is_trainable;  // False for a mask, a position table and the like.
};

/// What a source is asked to build.
struct Request {
  /// Where the stage begins. Null for the first stage, which is the only stage of most models.
  const Continuation* from;
  const Arguments& arguments;
  /// Gives each input's symbolic shape. The source specialises it on any contents that it reads.
  ShapeClass& shape_class;
  /// As in Target. In-place KV caches need it, and so do loops inside a kernel.
  bool has_compute;
};

/// Symbolic sizes, weight folding, float16, streams, tuning and verification work for any source
/// without further code. A source is called from one thread at a time.
class Source {
 public:
  virtual ~Source() = default;

  /// What errors call the model, such as its path.
  virtual const std::string& name() const = 0;
  virtual const ModelInfo& info() const = 0;
  /// `weights()[i]` is `ir::weight` number i. A build may add weights, but never renumbers them.
  virtual std::span<const Array> weights() const = 0;
  /// The weights of which a run reads only a few rows. A build does not change them.
  virtual std::span<const int64_t> lookup_tables() const { return {}; }
  virtual std::vector<State> state() const { return {}; }

  /// Builds the graph for the request's shape class. The shape checks of graph/ops throw
  /// UndecidedSize where the class is too wide, and `build_stage` then asks for a narrower one.
  virtual OrNeeded<Stage> build(const Request& request) = 0;

  /// Throws Unsupported if the model needs what Weft lacks.
  virtual void check_supported() const {}
  /// The input axes that get longer with each run of a stream. One shape class covers all their
  /// lengths. By default they are those that `state` declares.
  virtual AxisSet growing_axes(const Arguments& arguments) const;
  /// The widest class of first stages that has `arguments`. By default it follows from the declared
  /// inputs and the growing axes.
  virtual ShapeClass class_around(const Arguments& arguments) const;
  /// How many stages one run may take.
  virtual int64_t stage_limit() const { return kMaxStages; }
  /// For an error: the name of the result of `node`, or else of a weight of `shape`. May be empty.
  virtual std::string_view find_tensor(const Shape& /*shape*/, std::string_view /*node*/) const {
    return {};
  }

  /// The value that one of `ModelInfo::overridable_inputs` has when a run leaves it out.
  virtual Array default_of(const std::string& /*input*/) const { return {}; }
  virtual std::map<std::string, Variable> variables() const { return {}; }
  /// Replaces the variables' elements. This invalidates the weights of all graphs built before.
  virtual void assign_variables(const NamedArrays& /*values*/) {}
};

enum class Sizes : bool {
  Symbolic,  // For the widest class that one graph can serve.
  Static,    // For the given shapes alone.
};

struct BuildOptions {
  const Continuation* from = nullptr;
  Sizes sizes = Sizes::Symbolic;
  bool has_compute = false;
  /// Elements of inputs that a symbolic graph should take as symbols, if it depends on them.
  ElementSet varying;
};

/// Has `source` build a stage, for the widest shape class around `arguments` in which all its shape
/// checks are decided. Every error names the source.
OrNeeded<Stage> build_stage(Source& source, const Arguments& arguments,
                            const BuildOptions& options = {});

}  // namespace weft::model
