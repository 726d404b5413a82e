#include "top/board.hpp"

#include <ranges>
#include <set>

#include "client/describe.hpp"
#include "client/paging.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::top {
namespace {

using client::integer_at;
using client::text_at;

// Rows that are fetched above and below those on the screen.
constexpr int64_t margin = 60;
constexpr int64_t most_rows = 300;
constexpr size_t most_samples = 200;
constexpr double far_future = 1e12;

std::string plotted_metric(const json::value& metrics) {
  for (const char* name : {"loss", "val_loss"}) {
    if (metrics.as_object().contains(name)) return name;
  }
  const auto names = client::metric_names(metrics);
  return names.empty() ? "" : names.front();
}

/// As the page chooses: for a script that logs between its reports, and for a run of one epoch.
bool goes_by_step(const json::value& run) {
  return integer_at(run, "logged") > integer_at(run, "epoch") + integer_at(run, "extra_reports") &&
         (member(run, "workdir").is_string() || integer_at(run, "epochs") == 1);
}

Curve curve_in(const json::value& curves) {
  Curve curve{plotted_metric(curves)};
  if (curve.metric.empty()) return curve;
  const json::object& points = curves.at(curve.metric).as_object();
  decode(points.at(points.contains("steps") ? "steps" : "epochs"), curve.epochs);
  for (const auto& value : curves.at(curve.metric).at("values").as_array()) curve.values.push_back(number_of(value));
  return curve;
}

}  // namespace

Board::Board() : subscription_([this](const json::value& event) { on_event(event); }) {}

bool Board::update(Seconds period) {
  const bool was_connected = is_connected();
  if (was_connected) ask_for_what_is_stale();
  subscription_.listen(period);
  if (was_connected != is_connected()) {
    page_refresh_.hurry();
    holdings_refresh_.hurry();
    watched_.clear();
    say("", false);
  }
  return std::exchange(changed_, false);
}

void Board::say(const std::string& text, bool is_error) {
  notice = text;
  notice_is_error = is_error;
  changed_ = true;
}

void Board::on_event(const json::value& event) {
  const std::string kind = text_at(event, "event");
  if (kind == "run" || kind == "removed") {
    page_refresh_.invalidate();
    holdings_refresh_.invalidate();
  }
  const json::value& run = member(event, "run");
  const int64_t id = integer_at(run, "id");
  auto* const row = std::ranges::find(page_, id, [](const json::value& listed) { return integer_at(listed, "id"); });
  if (row == page_.end()) return;
  *row = run;
  const auto found = watched_.find(id);
  if (found == watched_.end()) return;
  changed_ = true;
  Watched& watched = *found->second;
  if (kind == "epoch" || kind == "run" || goes_by_step(run)) watched.refresh.invalidate();
  if (kind == "epoch" || text_at(run, "state") != "running") {
    watched.metrics.clear();
    watched.under_way.clear();
  }
  const json::value& metrics = member(event, "metrics");
  if (!metrics.is_object() || metrics.get_object().empty()) return;
  watched.metrics = metrics.get_object();
  const auto steps = static_cast<double>(integer_at(run, "steps_per_epoch"));
  if (watched.finished.metric.empty()) watched.finished.metric = plotted_metric(metrics);
  if (steps <= 0 || goes_by_step(run) || !member(metrics, watched.finished.metric).is_number()) return;
  auto& samples = watched.under_way;
  samples.emplace_back(number_of(run.at("epoch")) + (number_of(run.at("batch")) / steps),
                       number_of(member(metrics, watched.finished.metric)));
  if (samples.size() < most_samples) return;
  for (size_t index = 0; index < most_samples / 2; ++index) samples[index] = samples[2 * index];
  samples.resize(most_samples / 2);
}

void Board::ask(RefreshTimer& refresh, const char* operation, json::object body,
                const Subscription::OnResult& on_result) {
  if (!refresh.begin()) return;
  // `on_result` keeps `refresh` alive, if anything has to.
  subscription_.ask(
      operation, std::move(body),
      [this, &refresh, on_result](const json::value& result) {
        refresh.answered();
        on_result(result);
        changed_ = true;
      },
      [this, &refresh, on_result](const std::string& why) {
        refresh.answered();
        if (&refresh == &page_refresh_) say(why, true);
        if (&refresh == &devices_refresh_) devices_problem = why;
        changed_ = true;
      });
}

void Board::ask_for_what_is_stale() {
  const int64_t offset = std::max<int64_t>(first_visible_ - margin, 0);
  ask(page_refresh_, "find",
      {{"search", search}, {"sort", "state"}, {"offset", offset}, {"limit", rows_ + (2 * margin)}},
      [this, offset](const json::value& page) { on_page(page, offset); });
  ask(holdings_refresh_, "holdings", {{"since", far_future}}, [this](const json::value& all) { on_holdings(all); });
  // No event tells of what other programs hold.
  devices_refresh_.invalidate();
  ask(devices_refresh_, "devices", {}, [this](const json::value& all) {
    devices = all.as_array();
    devices_problem.clear();
  });
  for (const auto& [id, watched] : watched_) {
    const auto* const row = std::ranges::find(page_, id, [](const json::value& run) { return integer_at(run, "id"); });
    const bool by_step = row != page_.end() && goes_by_step(*row);
    if (by_step) watched->under_way.clear();
    ask(watched->refresh, "curves", {{"targets", client::as_target(id)}, {"buckets", 60}, {"steps", by_step}},
        [watched](const json::value& all) {
          if (!all.as_object().empty()) watched->finished = curve_in(all);
        });
  }
}

void Board::on_page(const json::value& page, int64_t offset) {
  const int64_t followed = follows_run_ ? integer_at(selected(), "id") : 0;
  page_ = page.at("runs").as_array();
  page_offset_ = offset;
  counts = page.at("counts");
  total = integer_at(page, "total");
  for (int64_t index = 0; index < std::ssize(page_); ++index) {
    if (integer_at(page_[index], "id") == followed) cursor_ = offset + index;
  }
  move_cursor(0);
}

void Board::on_holdings(const json::value& all) {
  holdings = all.as_array();
  std::set<int64_t> holders;
  for (const auto& holding : holdings) holders.insert(integer_at(holding, "run"));
  std::erase_if(colors_, [&](const auto& entry) { return !holders.contains(entry.first); });
  for (const int64_t id : holders) {
    if (colors_.contains(id)) continue;
    size_t color = color_of(id);
    for (size_t tries = 0; tries < colors && std::ranges::count(colors_ | std::views::values, color) > 0; ++tries)
      color = (color + 1) % colors;
    colors_[id] = color;
  }
}

size_t Board::color_of(int64_t id) const {
  return colors_.contains(id) ? colors_.at(id) : static_cast<size_t>(id) % colors;
}

void Board::move_cursor(int64_t rows) {
  cursor_ = std::clamp<int64_t>(cursor_ + rows, 0, std::max<int64_t>(total - 1, 0));
  follows_run_ = !selected().is_null();
}

void Board::search_for(const std::string& words) {
  search = words;
  cursor_ = first_visible_ = 0;
  follows_run_ = false;
  page_refresh_.hurry();
}

std::span<const json::value> Board::visible(int64_t rows) {
  rows_ = std::clamp<int64_t>(rows, 1, most_rows);
  first_visible_ =
      std::clamp(std::min(first_visible_, total - rows_), std::max<int64_t>(cursor_ - rows_ + 1, 0), cursor_);
  const int64_t first = first_visible_ - page_offset_;
  const int64_t count = std::min(rows_, total - first_visible_);
  if (count <= 0) return {};
  if (first < 0 || first + count > std::ssize(page_)) {
    page_refresh_.hurry();
    return {};
  }
  const auto runs = std::span<const json::value>(page_.data(), page_.size()).subspan(first, count);
  std::map<int64_t, std::shared_ptr<Watched>> watched;
  for (const json::value& run : runs) {
    const int64_t id = integer_at(run, "id");
    watched[id] = watched_.contains(id) ? watched_.at(id) : std::make_shared<Watched>();
  }
  watched_ = std::move(watched);
  return runs;
}

const json::value& Board::selected() const {
  static const json::value none;
  const int64_t index = cursor_ - page_offset_;
  return index >= 0 && index < std::ssize(page_) ? page_[index] : none;
}

json::object Board::metrics_of(const json::value& run) const {
  json::object metrics = run.at("metrics").as_object();
  if (const auto found = watched_.find(integer_at(run, "id")); found != watched_.end()) {
    for (const auto& [name, value] : found->second->metrics) metrics[name] = value;
  }
  return metrics;
}

Curve Board::curve_of(const json::value& run) const {
  const auto found = watched_.find(integer_at(run, "id"));
  if (found == watched_.end()) return {};
  Curve curve = found->second->finished;
  for (const auto& [epoch, value] : found->second->under_way) {
    if (!curve.epochs.empty() && epoch <= curve.epochs.back()) continue;
    curve.epochs.push_back(epoch);
    curve.values.push_back(value);
  }
  return curve;
}

void Board::act(const std::string& operation, const json::value& id) {
  json::object request{{"targets", client::as_target(id)}};
  if (operation == "resume") request["caller"] = client::this_caller();
  say(fmt("Asked {} to {}…", client::joined(request.at("targets")), operation), false);
  subscription_.ask(
      operation, std::move(request),
      [this, is_sweep = id.is_string()](const json::value& report) {
        const json::array& subjects = report.at(is_sweep ? "sweeps" : "runs").as_array();
        say(subjects.empty() ? "" : client::run_sentence(subjects.front()), false);
      },
      [this](const std::string& why) { say(why, true); });
}

}  // namespace engine::top
