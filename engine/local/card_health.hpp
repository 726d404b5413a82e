#pragma once

#include <map>
#include <set>
#include <string>

#include "run/units.hpp"

namespace engine {

/// A card on which every start fails is always the emptiest, and would fail the whole queue. This sets one aside.
class CardHealth {
 public:
  static constexpr int strikes_allowed = 3;
  static constexpr Seconds time_out{300};

  /// CUDA's words for a card that will not take a process, whatever that runs.
  static bool blames_card(std::string_view message);
  /// Whether runs of that kin have started on another card, and never on this one.
  bool has_only_failed_on(const std::string& card, const std::string& kin) const;

  void note_start(const std::string& card, const std::string& kin);
  void strike(const std::string& card, Clock::time_point now);
  /// The run that failed there has failed elsewhere too.
  void take_back_strike(const std::string& card);
  void forgive(const std::string& card) { cards_.erase(card); }
  /// Gives a card that has sat out its time one more try.
  void advance(Clock::time_point now);

  bool is_set_aside(const std::string& card) const {
    return cards_.contains(card) && cards_.at(card).until.has_value();
  }

 private:
  struct Standing {
    int strikes = 0;
    std::optional<Clock::time_point> until;
  };

  std::map<std::string, Standing> cards_;
  std::map<std::string, std::set<std::string>> started_on_;  ///< by kin
};

}  // namespace engine
