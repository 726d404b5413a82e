#include "text/nearest.hpp"

#include <algorithm>
#include <numeric>

#include "text/format.hpp"

namespace engine {
namespace {

/// Edits from one word to the other, where swapping two neighbours is one edit.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> before(to.size() + 1);
  std::vector<size_t> last(to.size() + 1);
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= from.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

/// "lr" for "learning_rate".
std::string initials(std::string_view name) {
  std::string result;
  for (const auto& word : split(name, '_')) result += word.substr(0, 1);
  return result;
}

}  // namespace

std::string suggest(std::string_view given, const std::vector<std::string>& choices) {
  if (choices.empty()) return "";
  const std::string word = lowercase(given.substr(0, 100));
  const std::string* nearest = nullptr;
  size_t least = std::max<size_t>(2, word.size() / 3) + 1;
  for (const auto& choice : choices) {
    const std::string other = lowercase(choice);
    size_t distance = edit_distance(word, other);
    if (word.size() >= 3 && (other.find(word) != std::string::npos || word.starts_with(other)))
      distance = std::min<size_t>(distance, 2);
    if (word.size() >= 2 && word == initials(other)) distance = std::min<size_t>(distance, 1);
    if (distance < least && distance < std::max(word.size(), other.size())) {
      least = distance;
      nearest = &choice;
    }
  }
  constexpr size_t most_listed = 20;
  std::vector<std::string> listed = choices;
  if (listed.size() > most_listed) {
    listed.resize(most_listed);
    listed.emplace_back("..");
  }
  const std::string guess = nearest != nullptr ? fmt(" Did you mean '{}'?", *nearest) : "";
  return nearest != nullptr && choices.size() == 1 ? guess : guess + fmt(" The choices are: {}.", join(listed, ", "));
}

}  // namespace engine
