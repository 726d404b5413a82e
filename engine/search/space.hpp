#pragma once

#include <cstdint>
#include <limits>
#include <random>
#include <vector>

namespace engine::search {

/// A number for each dimension: the parameter's own value, or the index of one of its list.
using Point = std::vector<double>;
/// In place of the number, where a dimension's conditions do not hold.
inline constexpr double absent = std::numeric_limits<double>::lowest();
/// In place of an index, for a value that the list does not have.
inline constexpr double unlisted = -1e6;

using Random = std::mt19937_64;
/// In [0, 1).
double uniform(Random& random);

struct Condition {
  size_t parent = 0;         ///< an earlier dimension, which is a list
  std::vector<bool> allows;  ///< by the parent's index
};

struct Dimension {
  double low = 0;
  double high = 0;
  double step = 0;  ///< 0 for any real number
  bool log = false;
  bool is_ordered = true;  ///< neighbours are alike, as in a range or a sorted list of numbers
  std::vector<Condition> conditions;

  static Dimension list(size_t size, bool is_ordered);

  /// How many values it has, or 0 if they cannot be counted.
  int64_t levels() const;
  double at_level(int64_t level) const;
  int64_t level_of(double value) const;

  /// Samplers work in [0, 1], where equal distances are equally far on the dimension's scale.
  double to_unit(double value) const;
  double from_unit(double unit) const;
  /// How much of [0, 1] stands for `value`.
  double unit_width(double value) const;

  bool contains(double value) const;
  bool applies_in(const Point& point) const;
};

/// A dimension that a grid turns more slowly than the others, through these levels.
struct Lead {
  size_t dimension = 0;
  std::vector<int64_t> levels;
};

class Space {
 public:
  Space() = default;
  explicit Space(std::vector<Dimension> dimensions) : dimensions_(std::move(dimensions)) {}

  size_t rank() const { return dimensions_.size(); }
  const Dimension& operator[](size_t index) const { return dimensions_[index]; }

  /// The point whose every dimension that applies is `choose(index)`.
  template <class Choose>
  Point point_of(Choose choose) const {
    Point point;
    point.reserve(rank());
    for (size_t index = 0; index < rank(); ++index)
      point.push_back(dimensions_[index].applies_in(point) ? choose(index) : absent);
    return point;
  }
  Point random_point(Random& random) const;
  bool contains(const Point& point) const;
  /// For a point of another space. What it lacks is drawn at random.
  Point nearest(const Point& point, Random& random) const;

  bool is_finite() const;
  /// How many points there are, or `cap` if that is fewer.
  int64_t size(int64_t cap) const;
  /// A finite space in order, with the last dimension changing fastest. The first point follows the last.
  Point first(const std::vector<Lead>& leads = {}) const;
  Point after(const Point& point, const std::vector<Lead>& leads = {}) const;

 private:
  int64_t completions(Point& start, int64_t cap) const;

  std::vector<Dimension> dimensions_;
};

}  // namespace engine::search
