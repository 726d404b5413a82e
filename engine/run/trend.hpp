#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

namespace engine {

/// Tells whether a figure climbs steadily, over the last few readings or over any longer stretch. A jump, a spike and a
/// rise that levels off are not steady.
class Trend {
 public:
  /// A climb must add this share to the figure, and at least this much.
  Trend(double least_share, double least_rise) : least_share_(least_share), least_rise_(least_rise) {}

  struct Reading {
    int64_t step = 0;
    double seconds = 0;
    double value = 0;
    int neighbours = 0;  ///< a climb is excused while their number grows
  };
  void add(const Reading& reading);

  struct Climb {
    double per_step = 0;
    double per_second = 0;
    double latest = 0;
  };
  std::optional<Climb> climb() const;

 private:
  /// Each scale has a reading for every four of the one before: their lowest.
  struct Scale {
    std::deque<Reading> window;
    Reading lowest;
    int gathered = 0;
    bool climbs = false;
  };
  bool climbs(const Scale& scale) const;

  double least_share_;
  double least_rise_;
  std::vector<Scale> scales_;
};

}  // namespace engine
