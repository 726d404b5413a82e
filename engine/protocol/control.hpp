#pragma once

#include <map>
#include <string>
#include <vector>

#include "run/record.hpp"

// The control socket: docs/socket.md is its contract.
namespace engine::control {

inline constexpr int protocol = 1;
/// Raised when a request gains a key, which an older supervisor would ignore.
inline constexpr int revision = 2;
inline constexpr size_t longest_request = size_t{64} << 20U;

/// Who is asking: what travels with a submission.
struct Caller {
  std::string directory = "/";
  std::map<std::string, std::string> environment;
  unsigned umask = 022;
};
BOOST_DESCRIBE_STRUCT(Caller, (), (directory, environment, umask))

/// The public forms of the records, as --json prints them.
json::object to_public(const RunRecord& run);
json::object to_public(const SweepRecord& sweep);
json::object to_public(const EpochRecord& epoch);
json::object to_public(const StepRecord& row);
json::array to_public(const std::vector<Change>& changes);

}  // namespace engine::control
