#include "patterns.hpp"

#include <algorithm>
#include <cctype>

namespace command {
namespace {

constexpr size_t longest_quote = 200;

bool is_letter(char byte) { return std::isalpha(static_cast<unsigned char>(byte)) != 0; }
bool is_in_word(char byte) { return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_'; }

std::string letters_of(std::string_view name) {
  std::string letters;
  for (const unsigned char byte : name) {
    if (std::isalnum(byte) != 0) letters += static_cast<char>(std::tolower(byte));
  }
  return letters;
}

/// The longer name in the middle of which a match begins, as best_val_loss for val_loss; or "".
std::string_view enclosing_name(std::string_view text, size_t match) {
  if (match == text.size() || !is_in_word(text[match])) return {};
  const auto is_in_name = [&](size_t at) {
    const bool joins = text[at] == '/' || text[at] == '.' || text[at] == '-';
    return is_in_word(text[at]) || (joins && at > 0 && is_in_word(text[at - 1]));
  };
  size_t begin = match;
  while (begin > 0 && is_in_name(begin - 1)) --begin;
  if (begin >= 5 && letters_of(text.substr(begin - 5, 5)) == "best" && text[begin - 1] == ' ') begin -= 5;
  if (std::ranges::none_of(text.substr(begin, match - begin), is_letter)) return {};
  size_t end = match;
  while (end < text.size() && is_in_name(end)) ++end;
  return text.substr(begin, end - begin);
}

std::string quoted(std::string_view text) { return "'" + std::string(text.substr(0, longest_quote)) + "'"; }

}  // namespace

MetricPatterns::MetricPatterns(const engine_sdk::Value& table) {
  // It would hide where the match truly begins, and makes a long line slow.
  static const Regex leading_wildcard(R"(^\^?\.\*(\?)?(?![+*{]))");
  for (const auto& name : table.keys()) {
    const engine_sdk::Value pattern = table[name];
    if (name == "epoch" || name == "step" || name == "seconds")
      pattern.reject("the engine counts epoch, step and seconds itself. Choose another name.");
    const std::string text = pattern.string();
    const auto wildcard = leading_wildcard.search(text);
    try {
      patterns_.emplace(name,
                        Pattern{Regex(text.substr(wildcard ? wildcard->whole.end : 0)), wildcard && !wildcard->group});
    } catch (const std::runtime_error& error) {
      pattern.reject(std::string("this is not a regular expression: ") + error.what() + ".");
    }
    if (!patterns_.at(name).regex.has_group())
      pattern.reject(R"(it needs brackets around the number, as in 'loss=(\S+)'.)");
  }
}

MetricPatterns::MetricPatterns(const std::vector<std::string>& names) : reads_fractions_(true) {
  for (const std::string& name : names) {
    // "val loss" is no "loss".
    std::string text = R"((?i)(?<!val |valid |validation |eval |dev |test |best ))";
    for (const char byte : name) {
      const bool is_separator = std::string_view(" _/.-").find(byte) != std::string_view::npos;
      text += is_separator ? "[ _/.-]?"
                           : (std::ispunct(static_cast<unsigned char>(byte)) != 0 ? "\\" : "") + std::string(1, byte);
    }
    patterns_.emplace(name, Pattern{Regex(text + R"re(['"]?(?:\s*[=:]\s*|\s+)(\S+))re")});
  }
}

std::vector<std::string> MetricPatterns::names() const {
  std::vector<std::string> names;
  names.reserve(patterns_.size());
  for (const auto& [name, pattern] : patterns_) names.push_back(name);
  return names;
}

Metrics MetricPatterns::read(const std::string& line) {
  const std::string shown = without_escapes(line);
  std::vector<PrintedLine> forms{PrintedLine::with_plain_numbers(shown)};
  for (const std::string* text : {&shown, &line}) {
    if (*text != forms.back().text()) forms.push_back(PrintedLine::as_it_is(*text));
  }
  std::map<std::string, Reading> readings;
  for (auto& [name, pattern] : patterns_) {
    try {
      // The first form that it matches at all decides.
      const auto form = std::ranges::find_if(
          forms, [&](const PrintedLine& one) { return pattern.regex.search(one.text()).has_value(); });
      if (const auto reading = form != forms.end() ? read(name, pattern, *form, shown) : std::nullopt)
        readings[name] = *reading;
    } catch (const std::runtime_error& error) {
      if (misreading_.empty())
        misreading_ =
            "model.metric_patterns." + name + ": " + error.what() + ", on " + quoted(shown) + ". Simplify the pattern.";
    }
  }
  Metrics metrics;
  for (const auto& [name, reading] : readings) {
    // "val loss: 0.3" is not also a "loss: 0.3".
    const auto has_longer_label = [&](const auto& other) {
      return other.second.place == reading.place && other.second.match_begin < reading.match_begin;
    };
    if (std::ranges::none_of(readings, has_longer_label)) metrics[name] = reading.value;
  }
  return metrics;
}

std::optional<MetricPatterns::Reading> MetricPatterns::read(const std::string& name, Pattern& pattern,
                                                            const PrintedLine& line, const std::string& shown) {
  const std::string& text = line.text();
  std::optional<Reading> reading;
  for (size_t from = 0; const auto match = pattern.regex.search(text, from);) {
    // Not from the match's end: a group such as (.*) takes in the rest of the line.
    from = match->group.value_or(match->whole).begin + 1;
    if (!match->group) continue;
    const std::string_view longer = enclosing_name(text, match->whole.begin);
    if (!longer.empty() && match->whole.begin < match->group->begin && letters_of(longer) != letters_of(name)) {
      pattern.near_miss = "It matched only inside the longer name " + quoted(longer) +
                          ". Write that whole name in the pattern, if it is meant.";
      continue;
    }
    const PrintedLine::Number number = line.number_at(*match->group, match->whole.end);
    if (number.is_ambiguous && misreading_.empty()) {
      misreading_ =
          "model.metric_patterns." + name + ": there is no telling what number is meant in " + quoted(shown) +
          ". Print one number, with a decimal point and no suffix, or match what follows it outside the brackets.";
    }
    if (!number.value) {
      pattern.near_miss = "Its brackets found no number in " + quoted(shown) + ".";
      continue;
    }
    reading = {*number.value, match->whole.begin, {&line, number.begin}};
    static const Regex fraction(R"(^\d+/([1-9]\d*)(?!\.?\d))");
    const std::string_view written = std::string_view(text).substr(number.begin);
    if (const auto whole = reads_fractions_ ? fraction.search(written) : std::nullopt)
      reading->value /= std::stod(std::string(whole->group.value_or(whole->whole).in(written).substr(0, 18)));
    if (!pattern.takes_last) break;
  }
  return reading;
}

}  // namespace command
