#include "run/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "text/format.hpp"

namespace engine {
namespace {

using Units = std::map<std::string, double>;

/// The sum of one or more numbers, each followed by one of `units`.
std::optional<double> parse_quantity(std::string_view text, const Units& units) {
  double total = 0;
  text = trim(text);
  if (text.empty()) return std::nullopt;
  while (!text.empty()) {
    double amount = 0;
    const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), amount);
    if (error != std::errc() || !std::isfinite(amount) || amount < 0) return std::nullopt;
    text = trim(text.substr(static_cast<size_t>(end - text.data())));
    const size_t length = std::min(text.find_first_of("0123456789. "), text.size());
    const auto unit = units.find(lowercase(text.substr(0, length)));
    if (unit == units.end()) return std::nullopt;
    total += amount * unit->second;
    text = trim(text.substr(length));
  }
  return total;
}

}  // namespace

double unix_time() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

std::optional<Bytes> parse_size(std::string_view text) {
  static const Units units{{"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},    {"tb", 1e12},
                           {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const auto bytes = parse_quantity(text, units);
  if (!bytes || *bytes > 0x1p56) return std::nullopt;
  return Bytes(static_cast<uint64_t>(*bytes));
}

std::optional<Seconds> parse_duration(std::string_view text) {
  static const Units units{{"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  const auto seconds = parse_quantity(text, units);
  // Thirty years: any more would overflow a clock's nanoseconds.
  if (!seconds || *seconds > 1e9) return std::nullopt;
  return Seconds(*seconds);
}

double quantity_of(const json::value& value) {
  if (const auto* text = value.if_string()) {
    if (const auto duration = parse_duration(*text)) return duration->count();
    if (const auto size = parse_size(*text)) return static_cast<double>(size->count());
  }
  return number_of(value);
}

std::string human(Bytes size) {
  const auto bytes = static_cast<double>(size.count());
  if (size >= gibibytes(1)) return fmt("{:.{}f} GiB", bytes / 0x1p30, size >= gibibytes(10) ? 1 : 2);
  if (size >= mebibytes(1)) return fmt("{:.{}f} MiB", bytes / 0x1p20, size >= mebibytes(10) ? 0 : 1);
  return size.is_zero() ? "0" : fmt("{:.0f} KiB", std::ceil(bytes / 0x1p10));
}

std::string human(Seconds duration) {
  const double seconds = duration.count();
  if (seconds < 1e-3) return seconds <= 0 ? "0s" : fmt("{:.0f}us", seconds * 1e6);
  if (seconds < 1) return fmt("{:.0f}ms", seconds * 1e3);
  if (seconds < 10) return fmt("{:.1f}s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt("{}s", whole);
  if (whole < 3600) return fmt("{}m{:02}s", whole / 60, whole % 60);
  return fmt("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace engine
