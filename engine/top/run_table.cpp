#include <ranges>

#include "client/describe.hpp"
#include "text/format.hpp"
#include "top/panels.hpp"

namespace engine::top {
namespace {

using namespace ftxui;
using client::integer_at;
using client::text_at;

constexpr int state_width = 10;
constexpr int percent_width = 5;
constexpr int left_width = 7;
constexpr int best_width = 9;

std::string heading_of(const std::string& metric) { return clipped(replace_all(metric, "accuracy", "acc"), 14); }
int column_width(const std::string& metric) { return std::max(width_of(heading_of(metric)), 7) + 1; }

std::string short_number(const json::value& value) {
  std::string text = client::score_text(value);
  if (text.starts_with("0.00") && text.size() == 8) text.erase(0, 1);
  if (text.size() <= 7) return text;
  return text.find('e') == std::string::npos ? fmt("{:.5g}", number_of(value)) : fmt("{:.1e}", number_of(value));
}

/// Those that the runs have, with the ones that people look for first.
std::vector<std::string> metrics_among(const Board& board, std::span<const json::value> runs) {
  json::object all;
  for (const json::value& run : runs) {
    for (const auto& [name, value] : board.metrics_of(run)) all[name] = nullptr;
  }
  auto names = client::metric_names(all);
  for (const char* first : {"accuracy", "val_loss", "val_accuracy", "loss"})
    std::ranges::stable_partition(names, [&](const std::string& name) { return name == first; });
  for (const json::value& run : runs | std::views::reverse)
    std::ranges::stable_partition(names, [&](const std::string& name) { return name == text_at(run, "monitor"); });
  return names;
}

/// The columns' widths, where 0 leaves one out. Room goes to the most useful first.
struct Layout {
  int id = 2;
  int name = 8;
  int device = 0;
  int epoch = 0;
  int bar = 0;
  int best = 0;
  int curve = 0;
  int params = 0;
  std::vector<std::string> metrics;

  Layout(const Board& board, std::span<const json::value> runs, int width) {
    int longest_name = 0;
    int longest_epoch = 5;
    int longest_device = 6;
    bool has_params = false;
    for (const json::value& run : runs) {
      id = std::max(id, width_of(dump_json(run.at("id"))));
      longest_name = std::max(longest_name, width_of(text_at(run, "name")) + 2);
      longest_epoch = std::max(longest_epoch, width_of(client::epoch_text(integer_at(run, "epoch"), run)));
      longest_device = std::max(longest_device, width_of(client::joined(run.at("devices"))));
      has_params = has_params || !run.at("params").as_object().empty();
    }
    int room = width - (id + 3) - name - state_width - percent_width - left_width - 1;
    const auto grow = [&](int& column, int to) {
      if (to <= column || to - column > room) return;
      room -= to - column;
      column = to;
    };
    const auto names = metrics_among(board, runs);
    const auto add_metrics = [&](size_t count) {
      while (metrics.size() < std::min(count, names.size()) && column_width(names[metrics.size()]) <= room) {
        room -= column_width(metrics.emplace_back(names[metrics.size()]));
      }
    };
    if (std::ranges::any_of(runs, [](const json::value& run) { return !member(run, "best").is_null(); }))
      grow(best, best_width);
    add_metrics(1);
    grow(bar, 6);
    grow(curve, 10);
    add_metrics(2);
    grow(name, std::min({longest_name, 18, name + room}));
    grow(epoch, longest_epoch + 2);
    grow(device, std::min(longest_device, 14) + 1);
    add_metrics(3);
    grow(bar, 10);
    grow(curve, 14);
    if (has_params) grow(params, 24);
    add_metrics(4);
    grow(name, std::min({longest_name, 40, name + room}));
    if (params > 0) grow(params, params + room);
    add_metrics(8);
    grow(curve, std::min(curve + room, 26));
    grow(bar, std::min(bar + room, 24));
  }

  int lead() const { return id + 3 + name + state_width; }
};

Element heading(const Layout& layout) {
  Elements cells{right("ID", layout.id + 2),
                 left(" NAME", layout.name + 1),
                 left("STATE", state_width),
                 left("DEVICE", layout.device),
                 left(layout.bar > 0 ? "PROGRESS" : "DONE", layout.bar + percent_width),
                 right("EPOCH", layout.epoch),
                 right("LEFT", left_width),
                 right("BEST", layout.best)};
  for (const auto& metric : layout.metrics) cells.push_back(right(heading_of(metric), column_width(metric)));
  cells.push_back(left("  CURVE", layout.curve));
  cells.push_back(left("  PARAMS", layout.params));
  return hbox(std::move(cells)) | dim;
}

Element row(const Board& board, const json::value& run, const Layout& layout, int width) {
  const int64_t id = integer_at(run, "id");
  const std::string state = text_at(run, "state");
  const bool is_selected = &run == &board.selected();
  const Decorator tint = state == "running" ? color(run_color(board, id)) : Decorator(dim);
  const Element id_cell = right(std::to_string(id), layout.id + 1);
  const Element name = left(" " + text_at(run, "name"), layout.name);
  Elements cells{text(is_selected ? "❯" : " ") | bold,
                 is_selected ? hbox({id_cell, name}) | inverted : hbox({id_cell | tint, name}), text(" "),
                 left(state, state_width) | state_color(state)};
  if (state == "queued" || state == "failed") {
    const std::string message = text_at(run, text_at(run, "message").empty() ? "reason" : "message");
    cells.push_back(left(replace_all(message, "\n", " "), width - layout.lead() - 1) | dim);
    return hbox(std::move(cells));
  }
  const auto done = client::share_done(run);
  cells.push_back(left(client::joined(run.at("devices")), layout.device));
  if (done) {
    cells.push_back(progress_bar(*done, layout.bar, tint));
    cells.push_back(right(fmt("{}%", static_cast<int>(*done * 100)), percent_width));
  } else {
    cells.push_back(left(fmt("epoch {}", integer_at(run, "epoch")), layout.bar + percent_width) | dim);
  }
  cells.push_back(right(client::epoch_text(integer_at(run, "epoch"), run), layout.epoch));
  cells.push_back(right(client::time_left(run), left_width));
  const json::value& best = member(member(member(run, "best"), "metrics"), text_at(run, "monitor"));
  cells.push_back(right(best.is_null() ? "" : short_number(best), layout.best) | bold);
  const json::object metrics = board.metrics_of(run);
  for (const auto& metric : layout.metrics)
    cells.push_back(right(metrics.contains(metric) ? short_number(metrics.at(metric)) : "", column_width(metric)));
  cells.push_back(left("  " + sparkline(board.curve_of(run), std::max(layout.curve - 2, 0)), layout.curve) | tint);
  cells.push_back(left("  " + client::trial_text(run), layout.params) | dim);
  return hbox(std::move(cells));
}

Element nothing_to_list(const Board& board, int width) {
  const auto line = [&](const std::string& words) { return text(clipped(words, width)) | hcenter; };
  if (!board.is_loaded()) return text("");
  if (!board.search.empty()) return line("No run matches. Esc clears the filter.") | vcenter;
  return vbox({line("There are no runs yet."),
               line("`engine run FILE --detach` starts one, and it appears here.") | dim}) |
         vcenter;
}

}  // namespace

Element run_table(Board& board, int width, int height) {
  const auto runs = board.visible(height - 1);
  if (board.total == 0) return nothing_to_list(board, width) | size(HEIGHT, EQUAL, height);
  const Layout layout(board, runs, width);
  Elements rows{heading(layout)};
  for (const json::value& run : runs) rows.push_back(row(board, run, layout, width));
  return vbox(std::move(rows)) | size(HEIGHT, EQUAL, height);
}

}  // namespace engine::top
