#include "printed_line.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace command {
namespace {

// With enough places for a pattern that counts them.
constexpr std::string_view stand_in = "0.000000";

std::string digits() { return R"((?:\d+\.?\d*|\.\d+))"; }
std::string exponent() { return R"((?:e[-+]?\d+))"; }
std::string not_finite() { return R"((?:nan|inf(?:inity)?)\b)"; }
std::string any_number() { return "[-+]?(?:" + not_finite() + "|" + digits() + exponent() + "?)"; }

double value_of(std::string_view number) {
  std::string text(number);
  std::erase(text, ',');
  // The minus sign of typesetters.
  if (text.starts_with("\u2212")) text.replace(0, 3, "-");
  return std::strtod(text.c_str(), nullptr);
}

bool is_digit(char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; }

/// Whether the byte before `at` is more of the same number. The point in "Loss...5" is not.
bool continues_leftwards(std::string_view text, size_t at) {
  if (at == 0 || text[at - 1] != '.') return at > 0 && is_digit(text[at - 1]);
  return at == 1 || (text[at - 2] != '.' && std::isalpha(static_cast<unsigned char>(text[at - 2])) == 0);
}

}  // namespace

std::string without_escapes(std::string_view text) {
  static const Regex escape(R"(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~]))");
  std::string plain;
  size_t from = 0;
  for (; const auto match = escape.search(text, from); from = match->whole.end)
    plain += text.substr(from, match->whole.begin - from);
  return plain += text.substr(from);
}

PrintedLine PrintedLine::with_plain_numbers(std::string_view text) {
  static const Regex unusual(R"((?i)(?<![\w.])(?:)"
                             R"((?:\w+\.)*(?:\w*tensor|\w*array|b?float\d*|u?int\d*|decimal)\([\[' ]*()" +
                             any_number() +
                             R"()[\]' ]*(?:, *[a-z_]+=[^)]*)?\))"
                             R"(|(?<=[=:( \t])(-?\d{1,3}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,}))(?!,?\d))"
                             "|((?:-|\u2212)" +
                             digits() + exponent() + "?|[-+]?" + not_finite() + R"(|\+?)" + digits() + exponent() +
                             R"()(?!\.?\d|[,_]\d|[kmgb]\b)))");
  PrintedLine line{""};
  size_t from = 0;
  for (; const auto match = unusual.search(text, from); from = match->whole.end) {
    line.text_ += text.substr(from, match->whole.begin - from);
    line.stand_ins_[line.text_.size()] = value_of(match->group.value_or(match->whole).in(text));
    line.text_ += stand_in;
  }
  line.text_ += text.substr(from);
  return line;
}

PrintedLine::Number PrintedLine::number_at(Regex::Span group, size_t match_end) const {
  static const Regex number("(?i)^" + any_number());
  static const Regex goes_on(R"(^(?:[._']\d|x[\da-f]|[kKMGB]\b))");
  static const Regex next_in_list(R"(^,? *-?\d)");
  const std::string_view text = text_;
  size_t begin = std::min(text.find_first_not_of(" \t[('\"", group.begin), group.end);
  const bool is_in_brackets = text.substr(group.begin, begin - group.begin).ends_with('[');
  if (begin == group.end) return {};
  if (is_digit(text[begin]) || text[begin] == '.') {
    while (continues_leftwards(text, begin)) --begin;
  }
  const auto found = number.search(text.substr(begin));
  if (!found) return {};
  const std::string_view written = found->whole.in(text.substr(begin));
  const size_t end = begin + written.size();
  const std::string_view rest = text.substr(end);

  const bool is_whole = std::ranges::all_of(written, [](char letter) { return is_digit(letter) || letter == '-'; });
  // A pattern that matches past its group knows what follows: a unit, or the next cell of a row.
  const bool is_delimited = group.end == end && match_end > end;
  const bool is_in_row = begin > 0 && text[begin - 1] == ',';
  const bool has_comma =
      is_whole && !is_in_row && rest.size() > 1 && (rest[0] == ',' || rest[0] == ':') && is_digit(rest[1]);
  if ((!is_delimited && (has_comma || goes_on.search(rest))) || (is_in_brackets && next_in_list.search(rest)))
    return {.is_ambiguous = true};
  return {stand_ins_.contains(begin) ? stand_ins_.at(begin) : value_of(written), begin};
}

}  // namespace command
