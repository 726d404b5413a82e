#include "client/paging.hpp"

namespace engine::client {
namespace {

constexpr size_t runs_at_once = 250;
constexpr size_t epochs_at_once = 2000;

}  // namespace

json::array as_target(const json::value& id) { return json::array{id.is_string() ? text_of(id) : dump_json(id)}; }

void for_each_run(Client& client, json::object query, const EachItem& each) {
  query["limit"] = runs_at_once;
  query["counts"] = false;
  for (;;) {
    const json::value page = client.call("find", query);
    const json::array& runs = page.at("runs").as_array();
    for (const auto& run : runs) each(run);
    if (runs.size() < runs_at_once) return;
    query["after"] = runs.back().at("id");
  }
}

void for_each_epoch(Client& client, const json::value& run_id, const EachItem& each) {
  json::object query{{"targets", as_target(run_id)}, {"limit", epochs_at_once}};
  for (size_t seen = epochs_at_once;; seen += epochs_at_once) {
    const json::value page = client.call("metrics", query);
    const json::array& epochs = page.as_array();
    for (const auto& epoch : epochs) each(epoch);
    if (epochs.size() < epochs_at_once) return;
    query["after"] = seen;
  }
}

}  // namespace engine::client
