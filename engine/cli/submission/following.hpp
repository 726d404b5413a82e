#pragma once

#include "cli/verb.hpp"
#include "client/client.hpp"

namespace engine::cli {

/// For people, once the runs have ended. It may be null.
using PrintResults = void (*)(Client& client, const json::value& report);

/// A table of the runs, and each sweep's leaderboard.
void print_results(Client& client, const json::value& report);

/// Sends a request that makes runs and, without --detach, shows them until they end. Ctrl-C stops them, and twice kills
/// them. Gives the exit status.
int submit_and_follow(const std::string& operation, json::object request, const Arguments& arguments,
                      PrintResults print);

}  // namespace engine::cli
