#include "data/tables/numbers.hpp"

#include <charconv>
#include <cmath>
#include <string>

namespace engine {
namespace {

constexpr std::string_view digits = "0123456789";

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

bool take(std::string_view& text, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    return true;
  }
  return false;
}

/// Gives how many.
size_t move_digits(std::string_view& from, std::string& to) {
  const size_t count = std::min(from.find_first_not_of(digits), from.size());
  to += from.substr(0, count);
  from.remove_prefix(count);
  return count;
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal) {
  if (const auto value = decimal == '.' ? parse_plain(text) : std::nullopt) return value;
  std::string plain = take(text, {"-", "\u2212"}) ? "-" : "";
  if (plain.empty()) take(text, {"+"});
  const bool leads_with_zero = text.starts_with('0');
  const size_t leading = move_digits(text, plain);
  while (take(text, {decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F"})) {
    if (leading == 0 || leading > 3 || leads_with_zero || move_digits(text, plain) != 3) return std::nullopt;
  }
  if (take(text, {{&decimal, 1}})) {
    plain += '.';
    move_digits(text, plain);
  }
  if (!text.empty() && text.front() != 'e' && text.front() != 'E') return std::nullopt;
  return parse_plain(plain.append(text));
}

bool starts_like_a_number(std::string_view text) {
  while (take(text, {"-", "+",      "\u2212", "(", "<", ">", "~", "'", "=", "\"",
                     " ", "\u00A0", ".",      "$", "€", "£", "¥", "₩", "₽", "₹"})) {
  }
  return text.find_first_of(digits) == 0;
}

}  // namespace engine
