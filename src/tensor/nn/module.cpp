#include <weft/detail.h>
#include <weft/io.h>
#include <weft/nn.h>

#include <algorithm>
#include <unordered_set>

#include "tensor/capture.h"
#include "tensor/nn/support.h"
#include "tensor/promotion.h"

namespace weft::nn {

struct Module::Node {
  /// A tensor or a child.
  struct Member {
    Tensor tensor;
    bool trained = false;
    std::shared_ptr<Node> child;
  };

  void add(std::string_view op, const std::string& name, Member member) {
    if (name.empty()) fail(ErrorKind::InvalidArgument, "{}: the name is empty", op);
    if (members.contains(name))
      fail(ErrorKind::InvalidArgument, "{}: the name '{}' is taken", op, name);
    if (!member.child) {
      member.tensor.realize();
      detail::start_afresh(member.tensor);
    }
    members.emplace(name, std::move(member));
  }

  bool reaches(const Node& other) const {
    return this == &other || std::ranges::any_of(members, [&](const auto& entry) {
             return entry.second.child && entry.second.child->reaches(other);
           });
  }

  void collect(const std::string& prefix, bool only_trained, NamedTensors& found) const {
    for (const auto& [name, member] : members) {
      const std::string path = prefix + name;
      if (member.child) {
        member.child->collect(path + '.', only_trained, found);
      } else if ((member.trained || !only_trained) && !found.emplace(path, member.tensor).second) {
        fail(ErrorKind::InvalidArgument, "two tensors of the module have the path '{}'", path);
      }
    }
  }

  void set_training(bool mode) {
    detail::Capture::set_flag(training, mode);
    for (const auto& [name, member] : members) {
      if (member.child) member.child->set_training(mode);
    }
  }

  std::map<std::string, Member> members;
  const std::shared_ptr<bool> training = std::make_shared<bool>(true);
};

namespace {

/// Throws if `some` has names that `all` lacks.
template <typename Some, typename All>
void check_names(const Some& some, const All& all, std::string_view subject,
                 std::string_view problem) {
  const auto is_absent = [&](const auto& entry) { return !all.contains(entry.first); };
  const auto count = std::ranges::count_if(some, is_absent);
  if (count == 0) return;
  fail(ErrorKind::InvalidArgument, "{}: {} '{}'{}", subject, problem,
       std::ranges::find_if(some, is_absent)->first,
       count > 1 ? fmt::format(", and {} more", count - 1) : "");
}

/// Whether `name` is a slot, such as "exp_avg", of an optimiser in `state`, for a tensor that the
/// optimiser does not train.
bool is_spare_optimiser_slot(const std::string& name, const NamedTensors& state) {
  const size_t last_dot = name.rfind('.');
  if (state.contains(name) || last_dot == std::string::npos) return false;
  for (size_t end = 0; end < last_dot; end = name.find('.', end) + 1) {
    const std::string prefix = name.substr(0, end);
    if (!state.contains(prefix + kLearningRate)) continue;
    return std::ranges::any_of(state, [&](const auto& entry) {
      return entry.first.starts_with(prefix) && entry.first.ends_with(name.substr(last_dot));
    });
  }
  return false;
}

void assign_arrays(std::string_view subject, NamedTensors state, NamedArrays arrays, bool strict) {
  if (strict) {
    // In checkpoints of format 0.1, an imported model's buffers have such state.
    std::erase_if(arrays, [&](const auto& entry) {
      if (!is_spare_optimiser_slot(entry.first, state)) return false;
      detail::engine_of(state.begin()->second.device())
          .warn(fmt::format("{}: '{}' is left out, as the optimiser does not train that tensor",
                            subject, entry.first));
      return true;
    });
    check_names(state, arrays, subject, "there is no array for");
    check_names(arrays, state, subject, "the module has no place for");
  }
  std::erase_if(state, [&](const auto& entry) { return !arrays.contains(entry.first); });
  for (const auto& [name, tensor] : state) {
    const Array& array = arrays.at(name);
    if (array.shape() != tensor.shape() ||
        detail::kind_of(array.dtype()) > detail::kind_of(tensor.dtype())) {
      fail(ErrorKind::InvalidArgument, "{}: '{}' is {}, but the module has {}", subject, name,
           describe(array), describe(tensor));
    }
  }
  for (auto& [name, tensor] : state)
    tensor.assign(Tensor(arrays.at(name), tensor.device())).realize();
}

}  // namespace

Module::Module() : node_(std::make_shared<Node>()) {}

Tensor Module::add_parameter(const std::string& name, const Tensor& parameter) {
  if (!is_float(parameter.dtype())) {
    fail(ErrorKind::InvalidArgument, "add_parameter: '{}' must be of a float type, but is {}", name,
         describe(parameter));
  }
  node_->add("add_parameter", name, {.tensor = parameter, .trained = true});
  return parameter;
}

Tensor Module::add_buffer(const std::string& name, const Tensor& buffer) {
  node_->add("add_buffer", name, {.tensor = buffer});
  return buffer;
}

void Module::add_child(const std::string& name, const Module& child) {
  if (child.node_->reaches(*node_)) {
    fail(ErrorKind::InvalidArgument, "add_module: with '{}', the module would contain itself",
         name);
  }
  node_->add("add_module", name, {.child = child.node_});
}

NamedTensors Module::parameters() const {
  NamedTensors found;
  node_->collect("", /*only_trained=*/true, found);
  std::unordered_set<const detail::TensorState*> seen;
  std::erase_if(found, [&](const auto& entry) {
    return !seen.insert(&detail::TensorState::of(entry.second)).second;
  });
  return found;
}

NamedTensors Module::state() const {
  NamedTensors found;
  node_->collect("", /*only_trained=*/false, found);
  return found;
}

void Module::load_state(const NamedArrays& arrays, bool strict) {
  assign_arrays("load_state", state(), arrays, strict);
}

void Module::load(const std::string& path, bool strict) {
  assign_arrays(path, state(), load_arrays(path), strict);
}

void Module::save(const std::string& path) const {
  NamedArrays arrays;
  for (const auto& [name, tensor] : state()) arrays.emplace(name, tensor.to_array());
  save_safetensors(path, arrays);
}

void Module::train(bool training) { node_->set_training(training); }
bool Module::is_training() const { return detail::Capture::read_flag(node_->training); }

}  // namespace weft::nn
