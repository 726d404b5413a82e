#include "batch_lines.hpp"

#include <numeric>
#include <utility>

#include "regex.hpp"

namespace command {

bool BatchLines::hold(const std::string& text, const Metrics& metrics, EpochLabel label) {
  // The first alternative passes over the counts of other things.
  static const Regex count(R"((?i)(?:epoch|step|iter|fold)[a-z_]*\W*\d+(?: */ *\d+)?(*SKIP)(*FAIL))"
                           R"(|\bbatch(?:_idx)?\W{1,3}(\d+)|(?:^|[\s\[])(\d+) */ *\d+(?=[\]\s:,|]))");
  const auto match = count.search(text);
  if (!match || !match->group) return false;
  are_partial_ = !values_.empty() || match->group->in(text) == "0";
  for (const auto& [name, value] : metrics) values_[name].push_back(value);
  label_ = label;
  return true;
}

void BatchLines::forget_if_partial() {
  if (are_partial_) *this = {};
}

std::optional<Report> BatchLines::take() {
  if (values_.empty()) return std::nullopt;
  const BatchLines held = std::exchange(*this, {});
  Report report{.label = held.label_};
  for (const auto& [name, values] : held.values_)
    report.metrics[name] = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
  return report;
}

}  // namespace command
