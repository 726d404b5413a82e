#include <cmath>

#include "client/describe.hpp"
#include "text/format.hpp"
#include "top/panels.hpp"

namespace engine::top {
namespace {

using namespace ftxui;
using client::integer_at;
using client::text_at;

Element memory_bar(const Board& board, const json::value& device, int width) {
  const double budget = std::max(number_of(device.at("budget")), 1.0);
  const auto cells_for = [&](double bytes) { return static_cast<int>(std::lround(bytes / budget * width)); };
  std::map<int64_t, const json::value*> holdings;
  for (const auto& holding : board.holdings) {
    if (integer_at(holding, "bytes") > 0 && std::ranges::count(holding.at("devices").as_array(), device.at("name")) > 0)
      holdings[integer_at(holding, "run")] = &holding;
  }
  Elements parts;
  int room = width;
  int to_come = static_cast<int>(holdings.size());
  for (const auto& [id, holding] : holdings) {
    // Every run gets a cell, however little it holds.
    const int cells =
        std::min(std::max(std::min(cells_for(number_of(holding->at("bytes"))), room - --to_come), 1), room);
    const std::string number = fmt(" {}", id);
    std::string label = cells > std::ssize(number) + 4 ? fmt("{} {}", number, text_at(*holding, "name")) : number;
    if (cells < std::ssize(number)) label = "";
    parts.push_back(left(label, cells) | color(run_color(board, id)) | inverted);
    room -= cells;
  }
  for (const auto& holder : device.at("holders").as_array()) {
    if (text_at(holder, "kind") != "engine") continue;
    const int cells = std::clamp(cells_for(number_of(holder.at("bytes"))), 0, room);
    parts.push_back(left(" " + client::holder_text(holder), cells) | dim | inverted);
    room -= cells;
  }
  // Other programs take first from what the budget leaves out.
  const double external_usage = number_of(device.at("held_by_others")) - (number_of(device.at("total")) - budget);
  const int others = std::clamp(cells_for(external_usage), 0, room);
  parts.push_back(text(repeated("·", room - others) + repeated("░", others)) | dim);
  return hbox(std::move(parts));
}

Element device_row(const Board& board, const json::value& device, int name_width, int width) {
  const bool is_roomy = width >= 70;
  const std::string closed = text_at(device, "closed");
  const std::string reserved = client::bytes_text(device.at("reserved"));
  const size_t runs = device.at("runs").as_array().size();
  const std::string seats = member(device, "has_fixed_slots") == json::value(true)
                                ? fmt("{}/{} slots", runs, integer_at(device, "slots"))
                                : count_of(runs, "run");
  const std::string busy = client::utilization_text(device);
  const std::string figures = is_roomy ? fmt("{} of {}  {}{}", reserved, client::bytes_text(device.at("budget")), seats,
                                             busy.empty() ? "" : fmt(" {:>4} busy", busy))
                                       : reserved;
  const int figures_width = is_roomy ? 42 : 9;
  const int bar_width = std::max(width - name_width - figures_width - 3, 1);
  return hbox({text(" "), left(text_at(device, "name"), name_width + 1) | bold, memory_bar(board, device, bar_width),
               closed.empty() ? right(figures, figures_width) : right(closed, figures_width) | color(Color::Yellow),
               text(" ")});
}

}  // namespace

Elements device_rows(const Board& board, int width, int most_rows) {
  if (!board.devices_problem.empty()) return {left(" " + board.devices_problem, width) | color(Color::Red)};
  const auto count = static_cast<int>(board.devices.size());
  int name_width = 0;
  for (const auto& device : board.devices) name_width = std::max(name_width, width_of(text_at(device, "name")));
  name_width = std::min(name_width, 12);
  const int columns = std::clamp((count + most_rows - 1) / most_rows, 1, std::max(width / 26, 1));
  const int shown = count > columns * most_rows ? (columns * most_rows) - 1 : count;
  Elements rows;
  for (int first = 0; first < std::min(count, shown + 1); first += columns) {
    Elements row;
    for (int index = first; index < std::min({first + columns, shown + 1, count}); ++index) {
      row.push_back(index < shown ? device_row(board, board.devices[index], name_width, width / columns)
                                  : left(fmt(" and {} more", count - shown), width / columns) | dim);
    }
    rows.push_back(hbox(std::move(row)));
  }
  std::vector<std::string> others;
  for (const auto& device : board.devices) {
    for (const auto& holder : device.at("holders").as_array()) {
      const bool only_waits = integer_at(holder, "bytes") == 0;
      others.push_back(fmt("{} {} {}", client::holder_text(holder),
                           only_waits ? "waits for" : client::bytes_text(holder.at("bytes")) + " on",
                           text_at(device, "name")));
    }
  }
  if (!others.empty() && most_rows > 1) rows.push_back(left(" " + join(others, " · "), width) | dim);
  if (count > 0 && !board.devices.front().at("problems").as_array().empty())
    rows.push_back(left(" " + text_of(board.devices.front().at("problems").at(0)), width) | color(Color::Yellow));
  return rows;
}

}  // namespace engine::top
