#pragma once

#include "client/client.hpp"

// Long answers, asked for in pages so that the supervisor is never busy with one for long.
namespace engine::client {

using EachItem = std::function<void(const json::value&)>;

/// The runs that a `find` request matches, by id or by its `sort`.
void for_each_run(Client& client, json::object query, const EachItem& each);
void for_each_epoch(Client& client, const json::value& run_id, const EachItem& each);
/// Rows of `step` and the metrics at it, in the order of the steps.
void for_each_step(Client& client, const json::value& run_id, const EachItem& each);

/// An id, as `targets` takes it.
json::array as_target(const json::value& id);

}  // namespace engine::client
