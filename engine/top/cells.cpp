#include "top/cells.hpp"

#include <cmath>
#include <ftxui/screen/string.hpp>

#include "client/describe.hpp"
#include "text/format.hpp"

namespace engine::top {
namespace {

using namespace ftxui;

/// A column each: a wide character is followed by an empty one.
std::vector<std::string> columns_of(const std::string& text) { return Utf8ToGlyphs(printable(text)); }

std::string joined(const std::vector<std::string>& columns, size_t from, size_t to) {
  return join({columns.begin() + static_cast<ptrdiff_t>(from), columns.begin() + static_cast<ptrdiff_t>(to)}, "");
}

std::pair<double, double> range_of(const Curve& curve) {
  std::pair range{HUGE_VAL, -HUGE_VAL};
  for (const double value : curve.values) {
    if (std::isfinite(value)) range = {std::min(range.first, value), std::max(range.second, value)};
  }
  return range;
}

/// Where `value` lies from `low` to `high`, among `steps` places. In the middle if they are equal.
int place(double value, double low, double high, int steps) {
  const double share = high > low ? ((value / 2) - (low / 2)) / ((high / 2) - (low / 2)) : 0.4;
  return std::clamp(static_cast<int>(std::lround(share * (steps - 1))), 0, steps - 1);
}

}  // namespace

int width_of(const std::string& text) { return static_cast<int>(columns_of(text).size()); }

std::string clipped(const std::string& text, int width) {
  const auto columns = columns_of(text);
  if (std::ssize(columns) <= width) return joined(columns, 0, columns.size());
  if (width < 1) return "";
  const auto end = static_cast<size_t>(width - 1);
  return joined(columns, 0, end > 0 && columns[end].empty() ? end - 1 : end) + "…";
}

Element left(const std::string& text, int width) {
  const std::string shown = clipped(text, width);
  return ftxui::text(shown + repeated(" ", width - width_of(shown)));
}

Element right(const std::string& text, int width) {
  const std::string shown = clipped(text, width);
  return ftxui::text(repeated(" ", width - width_of(shown)) + shown);
}

std::vector<std::string> wrapped(const std::string& text, int width) {
  const auto room = static_cast<size_t>(std::max(width, 2));
  const auto columns = columns_of(text);
  std::vector<std::string> lines;
  size_t from = 0;
  while (columns.size() - from > room) {
    size_t end = from + room;
    while (end > from + (room / 2) && columns[end] != " ") --end;
    const bool at_space = columns[end] == " ";
    if (!at_space) end = columns[from + room].empty() ? from + room - 1 : from + room;
    lines.push_back(joined(columns, from, end));
    from = at_space ? end + 1 : end;
  }
  lines.push_back(joined(columns, from, columns.size()));
  return lines;
}

std::string repeated(std::string_view glyph, int count) {
  std::string text;
  for (int index = 0; index < count; ++index) text += glyph;
  return text;
}

Color run_color(const Board& board, int64_t id) {
  // Mid tones, which show on a light terminal and on a dark one.
  constexpr std::array<uint8_t, Board::colors> palette{106, 33, 172, 36, 135, 168, 38, 137};
  return static_cast<Color::Palette256>(palette.at(board.color_of(id)));
}

Decorator state_color(const std::string& state) {
  if (state == "running") return color(Color::Green);
  if (state == "queued") return color(Color::Yellow);
  if (state == "paused") return color(Color::Cyan);
  return state == "failed" ? color(Color::Red) : Decorator(dim);
}

Element progress_bar(double share, int width, const Decorator& color) {
  const int halves = width == 0 || share <= 0 ? 0 : std::max(static_cast<int>(share * 2 * width), 1);
  return hbox({text(repeated("━", halves / 2) + repeated("╸", halves % 2)) | color,
               text(repeated("─", width - ((halves + 1) / 2))) | dim});
}

std::string sparkline(const Curve& curve, int width) {
  constexpr std::array blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  const size_t count = curve.values.size();
  const size_t cells = std::min(count, static_cast<size_t>(width));
  Curve sampled;
  for (size_t cell = 0; cell < cells; ++cell) {
    // Evenly over the epochs, with the latest in the last cell.
    const double end = std::lerp(curve.epochs.front(), curve.epochs.back(),
                                 cells == 1 ? 1 : static_cast<double>(cell) / static_cast<double>(cells - 1));
    const auto index = static_cast<size_t>(std::ranges::lower_bound(curve.epochs, end - 1e-9) - curve.epochs.begin());
    sampled.values.push_back(curve.values[std::min(index, count - 1)]);
  }
  const auto [low, high] = range_of(sampled);
  std::string line;
  for (const double value : sampled.values)
    line += std::isfinite(value) ? blocks.at(place(value, low, high, blocks.size())) : "×";
  return line;
}

Element plot(const Curve& curve, int width, int height, const Color& color) {
  const auto [low, high] = range_of(curve);
  if (low > high || curve.values.size() < 2) return left("", width);
  constexpr int labels = 11;
  Canvas dots(2 * (width - labels), 4 * height);
  std::optional<std::pair<int, int>> last;
  for (size_t index = 0; index < curve.values.size(); ++index) {
    if (!std::isfinite(curve.values[index])) {
      last.reset();
      continue;
    }
    const int x = place(curve.epochs[index], curve.epochs.front(), curve.epochs.back(), dots.width());
    const int y = dots.height() - 1 - place(curve.values[index], low, high, dots.height());
    const auto [from_x, from_y] = last.value_or(std::pair(x, y));
    dots.DrawPointLine(from_x, from_y, x, y, color);
    last = {x, y};
  }
  const auto label = [](const std::string& words) { return hbox({right(words, labels - 1), text(" ")}); };
  return hbox({vbox({label(client::metric_text(high)), filler(), label(curve.metric), filler(),
                     label(client::metric_text(low))}) |
                   dim,
               canvas(std::move(dots))});
}

}  // namespace engine::top
