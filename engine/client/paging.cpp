#include "client/paging.hpp"

#include <algorithm>
#include <map>

namespace engine::client {
namespace {

constexpr size_t runs_at_once = 250;
constexpr size_t rows_at_once = 2000;

void for_each_row(Client& client, const json::value& run_id, bool by_step, const EachItem& each) {
  json::object query{{"targets", as_target(run_id)}, {"limit", rows_at_once}, {"steps", by_step}};
  for (size_t seen = rows_at_once;; seen += rows_at_once) {
    const json::value page = client.call("metrics", query);
    const json::array& rows = page.as_array();
    for (const auto& row : rows) each(row);
    if (rows.size() < rows_at_once) return;
    query["after"] = seen;
  }
}

}  // namespace

json::array as_target(const json::value& id) { return json::array{id.is_string() ? text_of(id) : dump_json(id)}; }

void for_each_run(Client& client, json::object query, const EachItem& each) {
  query["limit"] = runs_at_once;
  query["counts"] = false;
  for (size_t seen = runs_at_once;; seen += runs_at_once) {
    const json::value page = client.call("find", query);
    const json::array& runs = page.at("runs").as_array();
    for (const auto& run : runs) each(run);
    if (runs.size() < runs_at_once) return;
    if (query.contains("sort")) {
      query["offset"] = seen;
    } else {
      query["after"] = runs.back().at("id");
    }
  }
}

void for_each_epoch(Client& client, const json::value& run_id, const EachItem& each) {
  for_each_row(client, run_id, false, each);
}

void for_each_step(Client& client, const json::value& run_id, const EachItem& each) {
  std::multimap<int64_t, json::object> rows;
  for_each_row(client, run_id, true, [&](const json::value& logged) {
    const int64_t step = logged.at("step").as_int64();
    const auto [first, end] = rows.equal_range(step);
    // One row for a step, unless that would overwrite a value, as where a script's count starts again for each fold.
    const auto agrees = [&](const auto& entry) {
      const json::value* known = std::prev(end)->second.if_contains(entry.key());
      return known == nullptr || *known == entry.value();
    };
    if (first != end && std::ranges::all_of(logged.as_object(), agrees)) {
      std::prev(end)->second.insert(logged.as_object().begin(), logged.as_object().end());
    } else {
      rows.emplace(step, logged.as_object());
    }
  });
  for (auto& [step, row] : rows) each(std::move(row));
}

}  // namespace engine::client
