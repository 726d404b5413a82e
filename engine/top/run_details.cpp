#include "client/describe.hpp"
#include "text/format.hpp"
#include "top/panels.hpp"

namespace engine::top {
namespace {

using namespace ftxui;
using client::integer_at;
using client::text_at;

std::string dotted(std::vector<std::string> parts) {
  std::erase(parts, "");
  return join(parts, " · ");
}

std::string progress_text(const json::value& run) {
  if (integer_at(run, "attempts") == 0) return "";
  return dotted({"epoch " + client::epoch_text(integer_at(run, "epoch"), run), fmt("step {}", integer_at(run, "step")),
                 human(Seconds(number_of(run.at("seconds")))), client::memory_text(run)});
}

std::string metrics_text(const json::object& metrics) {
  std::vector<std::string> parts;
  // With a space that does not break.
  for (const auto& name : client::metric_names(metrics))
    parts.push_back(name + "\u00a0" + client::metric_text(metrics.at(name)));
  return join(parts, ", ");
}

std::string best_text(const json::value& run) {
  const json::value& best = member(run, "best");
  if (best.is_null()) return "";
  return fmt("{} {} at epoch {}", client::goal_text(run),
             client::score_text(member(member(best, "metrics"), text_at(run, "monitor"))), integer_at(best, "epoch"));
}

Element title(const Board& board, const json::value& run, int width) {
  const std::string place = fmt(" {} of {} ─", board.cursor() + 1, board.total);
  const std::string sweep = text_at(run, "sweep");
  const std::string name = clipped(client::run_title(run), width / 3);
  const std::string facts =
      clipped(fmt(" · {} ", dotted({client::state_text(run), client::joined(run.at("devices")),
                                    sweep.empty() ? "" : fmt("sweep {}, trial {}", sweep, integer_at(run, "point"))})),
              width - width_of(name) - width_of(place) - 2);
  return hbox({text("─ ") | dim, text(name) | bold, text(facts),
               text(repeated("─", width - 2 - width_of(name) - width_of(facts) - width_of(place)) + place) | dim});
}

}  // namespace

Element run_details(const Board& board, int width, int height) {
  const json::value& run = board.selected();
  if (run.is_null()) return text("") | size(HEIGHT, EQUAL, height);
  const Curve curve = board.curve_of(run);
  const int plot_width = width >= 70 && curve.values.size() > 1 ? width * 2 / 5 : 0;
  const int text_width = width - plot_width - 2;
  Elements lines;
  const auto add = [&](const std::string& words, const Decorator& style) {
    if (words.empty()) return;
    for (const auto& paragraph : split(words, '\n')) {
      for (const auto& line : wrapped(paragraph, text_width)) lines.push_back(left(line, text_width) | style);
    }
  };
  const std::string state = text_at(run, "state");
  add(text_at(run, "warning"), color(Color::Yellow));
  add(text_at(run, "message"), state == "failed" || state == "queued" ? state_color(state) : Decorator(nothing));
  add(progress_text(run), nothing);
  add(best_text(run), bold);
  if (const std::string latest = metrics_text(board.metrics_of(run)); !latest.empty())
    add("latest: " + latest, nothing);
  add(text_at(run, "note"), nothing);
  add(client::trial_text(run), dim);
  lines.resize(static_cast<size_t>(height - 1), left("", text_width));
  Elements body{text(" "), vbox(std::move(lines))};
  if (plot_width > 0) body.push_back(plot(curve, plot_width, height - 1, run_color(board, integer_at(run, "id"))));
  return vbox({title(board, run, width), hbox(std::move(body))});
}

}  // namespace engine::top
