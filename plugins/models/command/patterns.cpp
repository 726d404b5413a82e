#include "patterns.hpp"

#include <cstdlib>

namespace command {

MetricPatterns::MetricPatterns(const engine_sdk::Value& table) {
  for (const auto& name : table.keys()) {
    const engine_sdk::Value pattern = table[name];
    if (name == "epoch" || name == "step" || name == "seconds")
      pattern.reject("the engine counts epoch, step and seconds itself. Choose another name.");
    try {
      patterns_.emplace(name, pattern.string());
    } catch (const std::regex_error& error) {
      pattern.reject(std::string("this is not an ECMAScript regular expression: ") + error.what());
    }
    if (patterns_.at(name).mark_count() == 0)
      pattern.reject(R"(it needs brackets around the number, as in 'loss=(\S+)'.)");
  }
}

std::optional<Metrics> MetricPatterns::read(const std::string& line) {
  for (const auto& [name, pattern] : patterns_) {
    std::smatch match;
    if (!std::regex_search(line, match, pattern)) continue;
    const std::string text = match[1];
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (end != text.c_str()) found_[name] = value;
  }
  if (empty() || found_.size() < patterns_.size()) return std::nullopt;
  return std::exchange(found_, {});
}

std::string MetricPatterns::missing() const {
  std::string names;
  for (const auto& [name, pattern] : patterns_) {
    if (!found_.contains(name)) names += (names.empty() ? "" : ", ") + name;
  }
  return names;
}

}  // namespace command
