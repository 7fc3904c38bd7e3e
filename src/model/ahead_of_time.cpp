#include "model/ahead_of_time.h"

#include <algorithm>

#include "base/text.h"

namespace weft::model {
namespace {

constexpr size_t kMaxPinnedStages = 1024;
constexpr int64_t kAlignment = 4;  // Shape classes tell multiples of this from other sizes.

}  // namespace

AheadOfTime::AheadOfTime(Runner& runner, std::vector<ir::Donation> carried)
    : runner_(runner),
      ranges_(runner.size_ranges_),
      carried_(std::move(carried)),
      is_used_(ranges_.size()) {
  if (ranges_.empty()) return;
  Box box;
  for (const auto& [name, range] : ranges_) {
    const auto& [min, max, step, sum_of] = range;
    if (min < 0 || max < min || max > kLargestSymbol || step < 1 || step > kLargestSymbol) {
      fail(ErrorKind::InvalidArgument,
           "the range of '{}' needs 0 <= min <= max <= 2^30, and a positive step", name);
    }
    for (const std::string& term : sum_of) {
      const auto found = ranges_.find(term);
      if (found != ranges_.end() && found->second.sum_of.empty()) continue;
      fail(ErrorKind::InvalidArgument, "'{}' is a sum of '{}', which has no range", name, term);
    }
    box.push_back({min, step, (max - min) / step + 1});
    total_ *= static_cast<double>(box.back().count);
  }
  boxes_.push_back(std::move(box));
}

// A class is convex, apart from what divides its sizes. So if it holds the first two points of each
// side, the last of each, and the far corner, it holds the whole box.
void AheadOfTime::advance() {
  Box box = std::move(boxes_.back());
  boxes_.pop_back();
  Point corner;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    Side& side = box[axis];
    // The even sizes and the odd ones become two boxes, until all of a side align alike.
    while (side.count > 1 && side.step % kAlignment != 0) {
      boxes_.push_back(box);
      boxes_.back()[axis] = {side.first + side.step, side.step * 2, side.count / 2};
      side = {side.first, side.step * 2, side.count - side.count / 2};
    }
    corner.push_back(side.first);
  }

  const Runner::Lock lock = runner_.lock();
  const Stages stages = stages_at(corner);
  Point far = corner;
  double points = 1;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    // `far` moves along one side after another, for as long as it needs the same stages.
    const auto [first, step, count] = box[axis];
    const auto is_same_at = [&](Point point, int64_t position) {
      point[axis] = first + position * step;
      return stages_at(point) == stages;
    };
    int64_t same = 1;
    for (int64_t other = count, next = 1; same < other;) {
      if (is_same_at(corner, next) && is_same_at(far, next)) {
        same = next + 1;
      } else {
        other = next;
      }
      next = other == count ? count - 1 : (same + other) / 2;
    }
    if (same < count) {
      boxes_.push_back(box);
      boxes_.back()[axis] = {first + same * step, step, count - same};
    }
    box[axis].count = same;
    far[axis] = first + (same - 1) * step;
    points *= static_cast<double>(same);
  }

  if (is_done()) check_all_used();
  done_ += points;
  if (const ProgressCallback& report = runner_.options_.on_progress) {
    constexpr int64_t kPercent = 100;
    const auto share = static_cast<int64_t>((kPercent - 1) * done_ / total_);
    report({"compiling for the size ranges", is_done() ? kPercent : share, kPercent});
  }
}

std::optional<int64_t> AheadOfTime::size_at(const Point& point, const std::string& name) {
  const auto found = ranges_.find(name);
  if (found == ranges_.end()) return std::nullopt;
  const auto position = std::distance(ranges_.begin(), found);
  is_used_[position] = true;
  int64_t sum = 0;
  for (const std::string& term : found->second.sum_of) sum += size_at(point, term).value();
  return found->second.sum_of.empty() ? point[position] : sum;
}

Arguments AheadOfTime::arguments_at(const Point& point) {
  Arguments arguments{.carried = carried_};
  for (const ValueInfo& input : runner_.info().inputs) {
    if (!input.shape) {
      fail(ErrorKind::InvalidArgument, "input '{}' has no declared shape for size ranges to fill",
           input.name);
    }
    Shape& shape = arguments.shapes.emplace_back();
    for (const AxisInfo& axis : *input.shape) {
      const std::string place = fmt::format("{}[{}]", input.name, shape.size());
      std::optional<int64_t> size = axis.size;
      if (!size) size = size_at(point, place);
      if (!size) size = size_at(point, axis.name);
      if (!size) {
        fail(ErrorKind::InvalidArgument, "input '{}', {}, needs a size range for '{}'", input.name,
             input.type(), axis.name.empty() ? place : axis.name);
      }
      shape.push_back(*size);
    }
  }
  return arguments;
}

AheadOfTime::Stages AheadOfTime::stages_at(const Point& point) {
  const Arguments arguments = arguments_at(point);
  try {
    return dry_run(point, arguments);
  } catch (const Error& error) {
    const auto text = [](const Shape& shape) { return list_of(shape); };
    throw with_subject("for the input shapes " + join(arguments.shapes, ", ", text), error);
  }
}

AheadOfTime::Stages AheadOfTime::dry_run(const Point& point, Arguments arguments) {
  Stages stages;
  std::shared_ptr<const Continuation> from;
  for (int64_t count = 0; count < runner_.source().stage_limit();) {
    const OrNeeded<Runner::Match> match = runner_.match(from, arguments);
    if (const auto* needed = std::get_if<ContentsNeeded>(&match)) {
      fail(ErrorKind::Unsupported, "the graph depends on the elements of input '{}'",
           runner_.info().inputs.at(needed->input).name);
    }
    const auto& [compiled, sizes] = std::get<Runner::Match>(match);
    const bool is_new = std::ranges::count(stages, compiled.get()) == 0;
    if (is_new) {
      stages.push_back(compiled.get());
      pin(compiled, arguments);
    }
    const std::optional<Handover>& next = compiled->stage.next;
    if (!next) break;

    count += next->trips;
    from = next->to;
    arguments = {};
    for (size_t i = 0; i < next->origins.size(); ++i) {
      Shape& row = arguments.shapes.emplace_back(evaluate(next->origins[i].sizes, sizes));
      const Parameter& parameter = from->parameters[i];
      if (parameter.kind != Parameter::Kind::Read) continue;
      // A loop that reads its condition could go on for ever.
      const std::optional<int64_t> number = size_at(point, next->node);
      if (!number || !is_new || parameter.sizes.size() != 1) {
        runner_.engine().warn(fmt::format(
            "what follows {} depends on data, and compiles on first use; if that node reads one "
            "number, a size range under its name compiles it ahead",
            next->place));
        return stages;
      }
      row = {*number};
    }
  }
  return stages;
}

void AheadOfTime::pin(const CompiledStagePtr& compiled, const Arguments& arguments) {
  if (std::ranges::count(runner_.pinned_, compiled) > 0) return;
  if (runner_.pinned_.size() == kMaxPinnedStages) {
    fail(ErrorKind::Unsupported, "size ranges may need at most {} graphs; narrow them",
         kMaxPinnedStages);
  }
  runner_.pinned_.push_back(compiled);
  if (compiled->from) return;
  for (const Cache& cache : compiled->stage.caches) {
    const int64_t input = cache.carried.input;
    if (cache.spare == 0) continue;
    runner_.resizer_.copier(runner_.module(), runner_.info().inputs[input].dtype,
                            arguments.shapes[input], cache.axis);
  }
}

void AheadOfTime::check_all_used() const {
  for (size_t i = 0; const auto& [name, range] : ranges_) {
    if (is_used_[i++]) continue;
    fail(ErrorKind::InvalidArgument,
         "the model has no dynamic axis '{}', nor such a node that reads a number", name);
  }
}

}  // namespace weft::model
