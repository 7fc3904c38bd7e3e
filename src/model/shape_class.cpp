#include "model/shape_class.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <numeric>

#include "base/error.h"
#include "base/math.h"
#include "base/scalar.h"

namespace weft::model {
namespace {

using Box = std::map<std::string, Interval>;

constexpr int64_t kVector = 4;
constexpr size_t kImageRank = 4;
constexpr Interval kGrowing{2, 1 << 18};

/// 2 to 16, 17 to 64, 65 to 256, and so on.
Interval bucket_of(int64_t size) {
  Interval bucket{2, 16};
  while (size > bucket.max && bucket.max <= INT64_MAX / 4)
    bucket = {bucket.max + 1, bucket.max * 4};
  return {bucket.min, std::max(bucket.max, size)};
}

/// Zero and one change how shapes broadcast, so they stay constants.
bool is_worth_a_symbol(int64_t number) {
  return number >= -kLargestSymbol && number <= kLargestSymbol && std::abs(number) >= 2;
}

/// An unused symbol name that is based on `label`, and is a valid identifier in any shader.
std::string identifier_for(std::string_view label, bool quarter, const SymbolValues& taken) {
  constexpr size_t kLongest = 24;
  std::string stem;
  for (const unsigned char c : label.substr(0, kLongest)) {
    if (std::isalpha(c) != 0 || (!stem.empty() && std::isdigit(c) != 0)) {
      stem += static_cast<char>(c);
    } else if (!stem.empty() && stem.back() != '_') {
      stem += '_';
    }
  }
  if (stem.ends_with('_')) stem.pop_back();
  if (stem.empty()) stem = "n";
  if (quarter) stem += "_by4";
  std::string name = stem;
  for (size_t copy = taken.size() + 1; taken.contains(name); ++copy) {
    name = fmt::format("{}_{}", stem, copy);
  }
  return name;
}

Dim within(const Box& box, const Dim& dim) {
  return dim.substitute([&](const Dim::Atom& symbol) -> std::optional<Dim> {
    const auto found = box.find(symbol.name);
    if (found == box.end()) return std::nullopt;
    return Dim::size(symbol.name, found->second, symbol.left.offset());
  });
}

/// The box that fixes each symbol of `dim` at its value.
Box point_at(const SymbolValues& values, const Dim& dim) {
  Box box;
  for (const Dim& symbol : dim.symbols()) {
    box[symbol.atom()->name] = Interval::point(symbol.evaluate(values));
  }
  return box;
}

/// `slope * symbol + rest`, where neither `slope` nor `rest` contains the symbol.
struct Line {
  Dim slope;
  Dim rest;
};

std::optional<Line> as_line(const Dim& dim, const Dim& symbol) {
  const Dim rest = dim.substitute(symbol, 0);
  const Dim slope = dim.substitute(symbol, 1) - rest;
  return dim == slope * symbol + rest ? std::optional(Line{slope, rest}) : std::nullopt;
}

/// `number`, clamped so that `non_negative` is provably at least zero. `number` must contain one of
/// the `eligible` symbols.
std::optional<Dim> clamped_to_prove(const Dim& non_negative, const Dim& number,
                                    const std::set<std::string>& eligible) {
  for (const Dim& symbol : number.symbols()) {
    if (!eligible.contains(symbol.atom()->name)) continue;
    for (const int sign : {1, -1}) {
      const Dim rest = non_negative - number * sign;
      if (rest.depends_on(symbol)) continue;
      Dim held = sign > 0 ? max(number, -rest) : min(number, rest);
      if (held != number && proves_at_most(0, rest + held * sign)) return held;
    }
  }
  return std::nullopt;
}

/// The step of `symbol` after which the remainders in `dim` repeat; zero if it has no such symbol.
int64_t period_within(const Dim& dim, std::string_view symbol) {
  constexpr int64_t kLongest = 1 << 12;
  const auto common = [](int64_t a, int64_t b) { return a * b == 0 ? a + b : std::lcm(a, b); };
  int64_t period = 0;
  for (const Dim::Term& term : dim.terms()) {
    for (const Dim::AtomPtr& atom : term.factors) {
      int64_t own = common(period_within(atom->left, symbol), period_within(atom->right, symbol));
      if (atom->name == symbol) own = 1;
      if (atom->kind == Dim::Atom::Kind::Div || atom->kind == Dim::Atom::Kind::Mod) {
        own *= std::min(atom->right.constant().value_or(1), kLongest);
      }
      period = std::min(common(period, own), kLongest);
    }
  }
  return period;
}

int64_t longest_of(const Shape& shape, const std::vector<int>& axes) {
  int64_t longest = 0;
  for (const int axis : axes) longest = std::max(longest, shape[axis]);
  return longest;
}

/// An element's value, or a float's bits as a double.
int64_t number_at(const Array& array, size_t position) {
  const Scalar number = Scalar::at(array, static_cast<int64_t>(position));
  return is_float(array.dtype()) ? std::bit_cast<int64_t>(number.as_double()) : number.as_int();
}

}  // namespace

Dim ShapeClass::add_symbol(std::string_view label, int64_t value, Interval bucket, bool by_four,
                           int64_t typical) {
  const int64_t unit = by_four ? kVector : 1;
  const std::string name = identifier_for(label, by_four, example_);
  example_[name] = value / unit;
  if (by_four) quarter_symbols_.insert(name);
  return Dim::size(name, {ceil_div(bucket.min, unit), bucket.max / unit}, typical) * unit;
}

ShapeClass ShapeClass::around(const std::vector<ValueInfo>& inputs,
                              const std::vector<Shape>& shapes, const AxisSet& growing) {
  ShapeClass result = exactly(shapes);
  std::map<std::pair<std::string, int64_t>, Dim> named;
  for (size_t input = 0; input < shapes.size(); ++input) {
    const Shape& shape = shapes[input];
    const auto declared = [&](size_t i) {
      return inputs[input].shape ? inputs[input].shape->at(i) : AxisInfo{};
    };
    // Were each side classed alone, sizes within a factor of two could need sixteen classes.
    const bool is_image = shape.size() >= kImageRank;
    Sides sides{input};
    for (int i = 1; is_image && i < std::ssize(shape); ++i) {
      if (!declared(i).size && !growing.contains({input, i})) sides.axes.push_back(i);
    }
    const Interval shared = bucket_of(longest_of(shape, sides.axes));
    const Interval widened = shared.hull(bucket_of(shared.min - 1));
    const bool has_sides = sides.axes.size() > 1 && widened != shared;
    sides.least = shared.min;
    if (has_sides) result.sides_.push_back(sides);

    for (size_t i = 0; i < shape.size(); ++i) {
      const AxisInfo axis = declared(i);
      const int64_t size = shape[i];
      if (axis.size || size < 2) continue;
      Dim& dim = result.shapes_[input][i];
      if (const auto found = named.find({axis.name, size}); found != named.end()) {
        dim = found->second;
        continue;
      }
      if (growing.contains({input, i})) {
        dim = result.add_symbol(axis.name, size, size <= kGrowing.max ? kGrowing : bucket_of(size));
      } else if (has_sides && i > 0 && size >= widened.min) {
        dim = result.add_symbol(axis.name, size, widened, false, shared.max / 2);
      } else {
        const bool by_four = !is_image && size % kVector == 0;
        dim = result.add_symbol(axis.name, size, bucket_of(size), by_four);
        if (!is_image && !by_four) result.never_multiples_of_four_.insert(dim.atom()->name);
      }
      if (!axis.name.empty()) named[{axis.name, size}] = dim;
    }
  }
  return result;
}

ShapeClass ShapeClass::of_stage(const std::vector<std::vector<StageSize>>& extents,
                                const std::vector<Shape>& shapes, bool exact, bool wide_counters) {
  using Role = StageSize::Role;
  constexpr Interval kCounter{0, 1 << 20};
  ShapeClass result = exactly(shapes);
  const auto make = [&](const StageSize& extent, int64_t value) -> Dim {
    if (extent.role == Role::Counter && wide_counters &&
        kCounter.contains(Interval::point(value))) {
      return result.add_symbol("trip", value, kCounter);
    }
    if (exact || !is_worth_a_symbol(value)) return value;
    const int64_t size = std::abs(value);
    return result.add_symbol("n", size, bucket_of(size), extent.is_multiple_of_four) *
           (value / size);
  };
  std::map<int64_t, Dim> by_id;
  // In this order, a size that is both an axis and a counter gets a bucket.
  for (const Role role : {Role::Axis, Role::Number, Role::Counter}) {
    for (size_t row = 0; row < shapes.size(); ++row) {
      for (size_t i = 0; i < shapes[row].size(); ++i) {
        const StageSize& extent = extents[row].at(i);
        if (extent.fixed || extent.role != role) continue;
        const auto [entry, is_new] = by_id.try_emplace(extent.id);
        if (is_new) entry->second = make(extent, shapes[row][i]);
        result.shapes_[row][i] = entry->second;
        for (const Dim& symbol : entry->second.symbols()) {
          if (role != Role::Axis) result.numbers_.insert(symbol.atom()->name);
          if (role == Role::Counter && is_new) result.counters_.insert(symbol.atom()->name);
        }
      }
    }
  }
  return result;
}

ShapeClass ShapeClass::of(std::vector<Dims> shapes, SymbolValues example) {
  ShapeClass result;
  result.shapes_ = std::move(shapes);
  result.example_ = std::move(example);
  return result;
}

ShapeClass ShapeClass::exactly(const std::vector<Shape>& shapes) {
  ShapeClass result;
  for (const Shape& shape : shapes) result.shapes_.push_back(to_dims(shape));
  return result;
}

std::optional<SymbolValues> ShapeClass::match(const Arguments& arguments) const {
  if (overridden_ != arguments.overridden) return std::nullopt;
  for (const auto& [input, expected] : contents_) {
    const Array* contents = arguments.contents_of(input);
    if (contents != nullptr && contents->size() != expected.size()) return std::nullopt;
  }
  ElementSet varying;
  find_varying(arguments, varying);
  if (!std::ranges::includes(elements_, varying)) return std::nullopt;
  if (elements_.empty()) return match_sizes(arguments.shapes);
  if (unknown_contents(arguments)) return SymbolValues();
  std::vector<Shape> rows = arguments.shapes;
  Shape& numbers = rows.emplace_back();
  for (const auto& [input, position] : elements_) {
    numbers.push_back(number_at(*arguments.contents_of(input), position));
  }
  return match_sizes(rows);
}

std::optional<SymbolValues> ShapeClass::match_sizes(const std::vector<Shape>& given) const {
  if (!std::ranges::equal(shapes_, given, {}, &Dims::size, &Shape::size)) return std::nullopt;
  for (const auto& [input, axes, least] : sides_) {
    if (longest_of(given[input], axes) < least) return std::nullopt;
  }

  SymbolValues values;
  const auto bind = [&](const Dim& dim, int64_t size) {
    if (dim.terms().size() != 1) return true;
    const auto& [unit, factors] = dim.terms().front();
    if (factors.size() != 1 || !factors.front()->is_symbol()) return true;
    const Dim::Atom& symbol = *factors.front();
    const int64_t value = (std::max(size, -INT64_MAX / 2) - dim.offset()) / unit;
    values.emplace(symbol.name, value);
    // The graph is also right for a multiple of four, but the class for those sizes is faster.
    if (value % kVector == 0 && never_multiples_of_four_.contains(symbol.name)) return false;
    return symbol.bounds.contains(Interval::point(value));
  };
  for (size_t input = 0; input < given.size(); ++input) {
    for (size_t axis = 0; axis < given[input].size(); ++axis) {
      if (!bind(shapes_[input][axis], given[input][axis])) return std::nullopt;
    }
  }
  for (const auto& [input, axis, symbol] : clamped_) {
    if (!bind(symbol, given[input][axis])) return std::nullopt;
  }
  for (size_t input = 0; input < given.size(); ++input) {
    if (evaluate(shapes_[input], values) != given[input]) return std::nullopt;
  }
  return values;
}

std::optional<Dim> ShapeClass::element(size_t input, size_t position) const {
  const auto found = elements_.find({input, position});
  if (found == elements_.end()) return std::nullopt;
  return shapes_.back()[std::distance(elements_.begin(), found)];
}

void ShapeClass::find_varying(const Arguments& arguments, ElementSet& varying) const {
  for (const auto& [input, expected] : contents_) {
    const Array* contents = arguments.contents_of(input);
    if (contents == nullptr || contents->size() != expected.size()) continue;
    for (size_t i = 0; std::cmp_less(i, expected.size()); ++i) {
      if (number_at(*contents, i) != number_at(expected, i)) varying.emplace(input, i);
    }
  }
}

void ShapeClass::generalise(const Arguments& arguments, const ElementSet& varying) {
  constexpr int64_t kDoubling = int64_t{1} << 52;  // Added to a double's bits.
  constexpr Interval kScales{std::bit_cast<int64_t>(0x1p-20), std::bit_cast<int64_t>(0x1p20)};
  Dims row;
  for (const auto& [input, position] : varying) {
    const Array* contents = arguments.contents_of(input);
    if (contents == nullptr || std::cmp_greater_equal(position, contents->size())) continue;
    specialise_on(input, *contents);
    elements_.emplace(input, position);
    // The example is the typical value, so that a difference such as `end - start` has one too.
    const int64_t value = number_at(*contents, position);
    Dim& number = row.emplace_back(value);
    if (is_float(contents->dtype())) {
      if (!kScales.contains(Interval::point(value))) continue;
      number = add_symbol("scale", value, {value - kDoubling, value + kDoubling}, false, value);
    } else if (is_worth_a_symbol(value)) {
      const int64_t size = std::abs(value);
      const Dim symbol = add_symbol("n", size, bucket_of(size), false, size);
      numbers_.insert(symbol.atom()->name);
      number = symbol * (value / size);
    }
  }
  if (!row.empty()) shapes_.push_back(std::move(row));
}

std::optional<size_t> ShapeClass::unknown_contents(const Arguments& arguments) const {
  for (const auto& [input, expected] : contents_) {
    if (arguments.contents_of(input) == nullptr) return input;
  }
  return std::nullopt;
}

bool ShapeClass::depends_on_counter(const Dim& dim) const {
  return !counters_.empty() && std::ranges::any_of(dim.symbols(), [&](const Dim& symbol) {
    return counters_.contains(symbol.atom()->name);
  });
}

void ShapeClass::specialise_on(size_t input, const Array& contents) {
  // A copy, because the caller's array may borrow memory that does not last.
  const auto bytes = contents.bytes();
  contents_[input] = Array(contents.dtype(), contents.shape(), {bytes.begin(), bytes.end()});
}

void ShapeClass::refine(const UndecidedSize& undecided) {
  const Dim& subject = undecided.subject();
  ensure(!subject.constant(), "a constant size was left undecided");
  const int64_t value = subject.evaluate(example_);
  const auto hold = [&](const Dim& non_negative) {
    return clamp(non_negative) ||
           narrow(non_negative, [](const Dim& dim) { return proves_at_most(0, dim); });
  };
  const auto decide = [&] {
    switch (undecided.question()) {
      case UndecidedSize::Question::IsZero:
        if (value == 0) return solve(subject) || solve_in_part(subject);
        return hold((value < 0 ? -subject : subject) - 1);
      case UndecidedSize::Question::IsNegative: return hold(value < 0 ? -subject - 1 : subject);
      case UndecidedSize::Question::Value: break;
    }
    return false;
  };
  if (!fix_residues(subject) && !decide()) {
    // Often one symbol is enough to fix, and a quotient of it is the same for many values.
    narrow(subject, [](const Dim& dim) { return dim.constant().has_value(); });
  }

  constexpr int kRefinementsBeforeJoining = 32;
  constexpr int kRefinementsBeforeStatic = 128;
  if (++refinements_ == kRefinementsBeforeJoining) join_equal_sizes();
  if (refinements_ == kRefinementsBeforeStatic) {
    Box points;
    for (const auto& [name, size] : example_) points[name] = Interval::point(size);
    set_bounds(points);
  }
}

/// Guesses that axes which are equal in the example are always equal, as those of KV caches are.
void ShapeClass::join_equal_sizes() {
  std::map<std::array<int64_t, 4>, Dim> first_of_its_kind;
  const auto representative = [&](const Dim::Atom& symbol) -> std::optional<Dim> {
    const std::array kind{example_.at(symbol.name), symbol.bounds.min, symbol.bounds.max,
                          static_cast<int64_t>(quarter_symbols_.count(symbol.name))};
    return first_of_its_kind
        .try_emplace(kind, Dim::size(symbol.name, symbol.bounds, symbol.left.offset()))
        .first->second;
  };
  for (Dims& shape : shapes_) {
    for (Dim& dim : shape) dim = dim.substitute(representative);
  }
}

/// Solves `zero == 0` for the axis that `symbol` measures, and substitutes that into the shapes.
std::optional<std::vector<Dims>> ShapeClass::solved_for(const Dim& symbol, const Dim& zero) const {
  std::optional<Line> line = as_line(zero, symbol);
  if (line && line->slope.bounds().max < 0) line = as_line(-zero, symbol);
  if (!line || line->slope.bounds().min <= 0) return std::nullopt;
  const int64_t unit = quarter_symbols_.contains(symbol.atom()->name) ? kVector : 1;
  const Dim size = -line->rest * unit / line->slope;
  // Of "total = past + new", solve for the total: a difference would have useless bounds.
  if (size * line->slope != -line->rest * unit || size.bounds().min < 2) return std::nullopt;

  std::vector<Dims> shapes = shapes_;
  for (Dims& shape : shapes) {
    for (Dim& dim : shape) {
      if (unit == 1 && !clamped_.empty()) {
        dim = dim.substitute(symbol, size);
        continue;
      }
      const std::optional<Line> use = as_line(dim, symbol);
      if (!use || !use->slope.divisible_by(unit)) return std::nullopt;
      dim = use->slope / unit * size + use->rest;
    }
  }
  return shapes;
}

bool ShapeClass::solve(const Dim& zero) {
  for (const Dim& symbol : zero.symbols()) {
    if (auto shapes = solved_for(symbol, zero)) {
      shapes_ = std::move(*shapes);
      return true;
    }
  }
  return false;
}

/// Numbers that were read back have lost their relation to the sizes that they came from. Before
/// all symbols become constants, this guesses that two equal numbers are always equal, or else that
/// the smallest is a constant.
bool ShapeClass::solve_in_part(const Dim& zero) {
  const auto size_of = [&](const Dim& symbol) {
    return symbol * (quarter_symbols_.contains(symbol.atom()->name) ? kVector : 1);
  };
  std::optional<Dim> least;
  for (const Dim& number : zero.symbols()) {
    if (!numbers_.contains(number.atom()->name)) continue;
    for (const Dim& other : zero.symbols()) {
      const Dim difference = size_of(number) - size_of(other);
      if (other != number && difference.evaluate(example_) == 0 && solve(difference)) return true;
    }
    if (!least || number.evaluate(example_) < least->evaluate(example_)) least = number;
  }
  if (least) set_bounds(point_at(example_, *least));
  return least.has_value();
}

/// A U-Net needs `2 * ((h + 31) / 32) == (h + 15) / 16`, which no bounds on `h` prove. This
/// replaces each symbol by `period * symbol + residue`, if that makes `subject` a constant.
bool ShapeClass::fix_residues(const Dim& subject) {
  const auto periodic = [&](const Dim::Atom& atom) -> std::optional<Dim> {
    const int64_t period = period_within(subject, atom.name);
    if (period <= 1) return std::nullopt;
    const int64_t residue = example_.at(atom.name) % period;
    const Interval bounds{(atom.bounds.min - residue + period - 1) / period,
                          (atom.bounds.max - residue) / period};
    return Dim::size(atom.name, bounds, atom.left.offset() / period) * period + residue;
  };
  if (!subject.substitute(periodic).constant()) return false;
  rewrite([&](const Dim& dim) { return dim.substitute(periodic); });
  for (auto& [name, value] : example_) {
    const int64_t period = period_within(subject, name);
    if (period <= 1) continue;
    value /= period;
    never_multiples_of_four_.erase(name);
  }
  return true;
}

/// Per-symbol bounds describe `count <= length` badly: every new length would be a new class. So
/// this replaces `count` with the equal `min(count, length)`, for which the inequality is provable.
bool ShapeClass::clamp(const Dim& non_negative) {
  constexpr size_t kMaxClamps = 16;
  if (non_negative.symbols().size() < 2 || clamped_.size() >= kMaxClamps) return false;
  const auto try_among = [&](const std::set<std::string>& eligible, bool clamped_already) {
    for (size_t input = 0; input < shapes_.size(); ++input) {
      for (size_t axis = 0; axis < shapes_[input].size(); ++axis) {
        const Dim number = shapes_[input][axis];
        if ((number.symbols().size() > 1) != clamped_already) continue;
        const std::optional<Dim> held = clamped_to_prove(non_negative, number, eligible);
        if (!held) continue;
        clamped_.push_back({input, axis, number});
        for (Dims& shape : shapes_) std::ranges::replace(shape, number, *held);
        return true;
      }
    }
    return false;
  };
  // A second clamp can undo what the first one proved, so it comes last.
  return try_among(counters_, false) || try_among(numbers_, false) || try_among(numbers_, true);
}

/// Starts from the example alone, and moves each bound outwards for as long as the proof holds.
bool ShapeClass::narrow(const Dim& subject, bool (*is_proved)(const Dim&)) {
  Box box = point_at(example_, subject);
  const auto widen = [&](int64_t& end, int64_t limit) {
    for (int64_t proved = end; proved != limit;) {
      const int64_t direction = limit > proved ? 1 : -1;
      end = limit - (limit - proved) / 2;
      if (is_proved(within(box, subject))) {
        proved = end;
      } else {
        limit = end - direction;
        end = proved;
      }
    }
  };
  bool moved = false;
  for (const Dim& symbol : subject.symbols()) {
    Interval& bounds = box[symbol.atom()->name];
    widen(bounds.min, symbol.bounds().min);
    widen(bounds.max, symbol.bounds().max);
    moved = moved || bounds != symbol.bounds();
  }
  set_bounds(box);
  return moved;
}

void ShapeClass::set_bounds(const Box& bounds) {
  rewrite([&](const Dim& dim) { return within(bounds, dim); });
}

void ShapeClass::rewrite(const std::function<Dim(const Dim&)>& rewritten) {
  for (Dims& shape : shapes_) {
    for (Dim& dim : shape) dim = rewritten(dim);
  }
  for (Clamped& place : clamped_) place.symbol = rewritten(place.symbol);
}

}  // namespace weft::model
