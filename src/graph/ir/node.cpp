#include "graph/ir/node.h"

#include <algorithm>
#include <mutex>

#include "base/error.h"
#include "base/limits.h"
#include "base/math.h"
#include "base/os/fork.h"
#include "base/os/platform.h"
#include "base/release.h"

namespace weft::ir {
namespace {

struct InternTable {
  struct Entry {
    const Node* node;
    std::weak_ptr<const Node> handle;
  };

  std::mutex mutex;
  std::unordered_multimap<uint64_t, Entry> entries;
};

InternTable& intern_table() {
  // Never destroyed, because nodes in static storage may be destroyed after it.
  static auto* const table = [] {
    // A forked child destroys nodes too, so no other thread may hold the lock during the fork.
    const auto unlock = [] { intern_table().mutex.unlock(); };
    on_fork([] { intern_table().mutex.lock(); }, unlock, unlock);
    return new InternTable;
  }();
  return *table;
}

template <typename Integers>
uint64_t hash_integers(uint64_t hash, const Integers& values) {
  for (const auto value : values) hash = hash_combine(hash, static_cast<uint64_t>(value));
  return hash_combine(hash, values.size());
}

uint64_t hash_structure(const Node& node) {
  const Attributes& attributes = node.attributes();
  uint64_t hash = hash_combine(hash_of(node.shape()), hash_of(attributes.offsets));
  for (const uint64_t part :
       {static_cast<uint64_t>(node.op()), static_cast<uint64_t>(node.dtype()),
        static_cast<uint64_t>(attributes.index), static_cast<uint64_t>(attributes.combiner),
        attributes.scalar.hash(), attributes.property.hash()}) {
    hash = hash_combine(hash, part);
  }
  hash = hash_integers(hash, attributes.axes);
  hash = hash_integers(hash, attributes.steps);
  hash = hash_integers(hash, attributes.dilations);
  for (const Value& input : node.inputs()) hash = hash_combine(hash, input->hash());
  return hash;
}

void check_limits(const Dims& shape) {
  check_axis_count(shape.size());
  int64_t count = 1;
  for (const Dim& extent : shape) {
    if (multiply_overflows(count, std::max<int64_t>(extent.bounds().min, 1), count) ||
        count > kMaxElements) {
      fail(ErrorKind::InvalidArgument,
           "the shape {} is too large; a tensor may have at most {} elements", to_string(shape),
           kMaxElements);
    }
  }
}

}  // namespace

Node::Node(Key /*key*/, Op op, DType dtype, Dims shape, Values inputs, Attributes attributes)
    : op_(op),
      dtype_(dtype),
      shape_(std::move(shape)),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      range_(infer_range(*this)),
      known_at_load_(op != Op::Input && is_static(shape_) && is_static(attributes_.offsets) &&
                     std::ranges::all_of(inputs_, &Node::known_at_load)),
      hash_(hash_structure(*this)) {}

Value Node::make(Op op, DType dtype, Dims shape, Values inputs, Attributes attributes) {
  check_limits(shape);
  // Declared before the lock, since its destructor takes the lock too.
  Value candidate = std::make_shared<const Node>(Key{}, op, dtype, std::move(shape),
                                                 std::move(inputs), std::move(attributes));
  InternTable& table = intern_table();
  const std::scoped_lock lock(table.mutex);
  const auto [begin, end] = table.entries.equal_range(candidate->hash());
  for (auto entry = begin; entry != end; ++entry) {
    if (!entry->second.node->same_structure(*candidate)) continue;
    if (Value existing = entry->second.handle.lock()) return existing;
  }
  table.entries.emplace(candidate->hash(), InternTable::Entry{candidate.get(), candidate});
  return candidate;
}

Node::~Node() {
  {
    InternTable& table = intern_table();
    const std::scoped_lock lock(table.mutex);
    auto [entry, end] = table.entries.equal_range(hash_);
    while (entry != end && entry->second.node != this) ++entry;
    if (entry != end) table.entries.erase(entry);
  }
  release_iteratively(inputs_);
}

bool Node::same_structure(const Node& other) const {
  return op_ == other.op_ && dtype_ == other.dtype_ && inputs_ == other.inputs_ &&
         shape_ == other.shape_ && attributes_ == other.attributes_;
}

std::optional<Scalar> Node::constant() const {
  return op_ == Op::Const ? std::optional(attributes_.scalar) : std::nullopt;
}

Value with_inputs(const Value& node, Values inputs) {
  if (inputs == node->inputs()) return node;
  return Node::make(node->op(), node->dtype(), node->shape(), std::move(inputs),
                    node->attributes());
}

Values topological_order(const Values& roots) {
  Values order;
  NodeSet seen;
  std::vector<std::pair<const Value*, size_t>> stack;  // A node, and its next input to visit.
  for (const Value& root : roots) {
    if (seen.insert(root.get()).second) stack.emplace_back(&root, 0);
    while (!stack.empty()) {
      const Value& node = *stack.back().first;
      const size_t next = stack.back().second++;
      if (next == node->inputs().size()) {
        order.push_back(node);
        stack.pop_back();
      } else if (seen.insert(node->input(next).get()).second) {
        stack.emplace_back(&node->input(next), 0);
      }
    }
  }
  return order;
}

}  // namespace weft::ir
