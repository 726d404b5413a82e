#pragma once

#include <map>
#include <optional>
#include <string>

#include "os/fd.hpp"
#include "run/units.hpp"

namespace engine::sharing {

/// What an administrator has set, in shares.toml.
struct Shares {
  std::map<std::string, double> weights;  ///< by user name
  std::optional<Bytes> most_on_cards;     ///< for each person, over all the cards
  std::optional<Bytes> most_on_host;

  double weight_of(const std::string& user) const { return weights.contains(user) ? weights.at(user) : 1; }
};

/// Throws a UsageError if it is wrong.
Shares read_shares(const fs::path& file);

}  // namespace engine::sharing
