#pragma once

#include <engine_sdk/host.hpp>
#include <map>
#include <set>

#include "client.hpp"

namespace command {

/// Whether the experiment's values are what the script goes by. Any of its processes may have an opinion, and one that
/// has taken a value outweighs those that have not.
class Arrivals {
 public:
  explicit Arrivals(engine_sdk::Host host) : host_(host) {}

  /// An "arrived KEY", "missed KEY<tab>WHY" or "unclaimed KEY<tab>WHY" note.
  void take(const Message& note);
  /// Call it once the script trains. An argument that no parser has claimed may be read until it `has_ended`.
  void judge(bool has_ended);

 private:
  struct Doubt {
    std::string why;
    bool is_certain = false;
  };

  engine_sdk::Host host_;
  std::set<std::string> settled_;
  std::map<std::string, Doubt> doubts_;
};

}  // namespace command
