#include "data/tables/dates.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <span>
#include <sstream>

#include "text/format.hpp"

namespace engine {
namespace {

namespace chrono = std::chrono;

// Once every separator is a space. A year of two digits is tried first, or it would be of the first century.
constexpr std::array unambiguous{"%Y %m %d",    "%d %b %y",    "%d %b %Y", "%b %d %y", "%b %d %Y",
                                 "%a %d %b %Y", "%a %b %d %Y", "%Y %b %d", "%b %Y",    "%Y %m"};
constexpr std::array day_first{"%d %m %y", "%d %m %Y"};
constexpr std::array month_first{"%m %d %y", "%m %d %Y"};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

template <class Value>
std::optional<Value> parsed(const std::string& text, const char* format) {
  thread_local std::istringstream stream;
  stream.clear();
  stream.str(text);
  Value value{};
  chrono::from_stream(stream, format, value);
  return !stream.fail() && stream.peek() == std::char_traits<char>::eof() ? std::optional(value) : std::nullopt;
}

/// Its parts with one space between, and without the "st" of "1st".
std::string plain_date(std::string_view date) {
  std::string text(date);
  std::ranges::replace_if(
      text, [](char letter) { return std::string_view("-/.,").find(letter) != std::string::npos; }, ' ');
  std::vector<std::string> parts;
  for (std::string& part : split(text, ' ')) {
    if (part.empty()) continue;
    const bool is_ordinal = is_digit(part.front()) && (part.ends_with("st") || part.ends_with("nd") ||
                                                       part.ends_with("rd") || part.ends_with("th"));
    parts.push_back(is_ordinal ? part.substr(0, part.size() - 2) : part == "sept" ? "sep" : part);
  }
  return join(parts, " ");
}

std::optional<double> date_in(const std::string& date, std::span<const char* const> formats) {
  for (const std::string_view format : formats) {
    if (std::ranges::count(format, ' ') != std::ranges::count(date, ' ')) continue;
    // Or a version such as 1.2.3 would be a date.
    if (format.ends_with("%y") && date.size() - date.rfind(' ') != 3) continue;
    const bool has_day = format.find("%d") != std::string_view::npos;
    const auto day =
        parsed<chrono::year_month_day>(has_day ? date : date + " 1", fmt("{}{}", format, has_day ? "" : " %d").c_str());
    if (day && day->ok() && day->year() >= chrono::year(1500) && day->year() < chrono::year(2300))
      return static_cast<double>(chrono::sys_days(*day).time_since_epoch().count()) * seconds_in_a_day;
  }
  return std::nullopt;
}

std::optional<double> time_in(std::string_view given) {
  const size_t end = std::min(given.find_first_not_of("0123456789:."), given.size());
  const std::string clock(given.substr(0, end));
  const std::string rest = replace_all(std::string(trim(given.substr(end))), ".", "");
  const auto time = parsed<chrono::nanoseconds>(clock, std::ranges::count(clock, ':') == 2 ? "%H:%M:%S" : "%H:%M");
  if (!time) return std::nullopt;
  const double seconds = chrono::duration<double>(*time).count();
  const double half_a_day = seconds_in_a_day / 2;
  if (rest.starts_with("am") || rest.starts_with("pm"))
    return std::fmod(seconds, half_a_day) + (rest.starts_with("pm") ? half_a_day : 0);
  const bool is_zone = rest.empty() || rest == "z" || rest.starts_with("utc") || rest.starts_with("gmt") ||
                       (rest.size() <= 4 && rest.ends_with('t')) ||
                       (rest.size() > 2 && (rest.front() == '+' || rest.front() == '-') && is_digit(rest[1]));
  return is_zone ? std::optional(seconds) : std::nullopt;
}

}  // namespace

Moment parse_moment(std::string_view cell) {
  if (cell.size() < 4 || cell.size() > 48 || std::ranges::none_of(cell, is_digit)) return {};
  const std::string text = lowercase(cell);
  if (const auto basic = text.size() >= 15 && text[8] == 't'
                             ? parsed<chrono::sys_seconds>(text.substr(0, 15), "%4Y%2m%2dt%2H%2M%2S")
                             : std::nullopt) {
    const auto seconds = static_cast<double>(basic->time_since_epoch().count());
    return {seconds, seconds, true};
  }
  size_t clock = std::min(text.find(':'), text.size());
  const bool has_time = clock < text.size();
  while (has_time && clock > 0 && is_digit(text[clock - 1])) --clock;
  const auto time = has_time ? time_in(std::string_view(text).substr(clock)) : 0.0;
  if (!time) return {};
  if (clock == 0) return {time, time};

  // ISO 8601 has a T before the time.
  const bool has_t = has_time && clock > 1 && text[clock - 1] == 't' && is_digit(text[clock - 2]);
  const std::string date = plain_date(std::string_view(text).substr(0, clock - (has_t ? 1 : 0)));
  Moment moment{.has_date = true};
  moment.day_first = moment.month_first = date_in(date, unambiguous);
  if (!moment) moment = {date_in(date, day_first), date_in(date, month_first), true};
  moment.may_be_a_code = text.size() <= 8 && text.find_first_not_of("0123456789.-") == std::string::npos;
  for (auto* reading : {&moment.day_first, &moment.month_first}) {
    if (*reading) **reading += *time;
  }
  return moment;
}

}  // namespace engine
