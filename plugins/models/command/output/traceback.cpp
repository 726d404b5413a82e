#include "traceback.hpp"

#include "printed_line.hpp"

namespace command {
namespace {

constexpr size_t lines_before = 6;
constexpr size_t lines_after = 4;
constexpr size_t longest_line = 1000;
constexpr size_t most_ranks = 1000;
// What may follow a fatal exception: a tracker's farewell, or TensorFlow's stack; and then each launcher's report.
constexpr size_t usual_aftermath = 100;

}  // namespace

void Traceback::read(const std::string& line) {
  if (raised_ && ++raised_->age > patience_) raised_.reset();
  if (!raised_ && under_way_.empty() && line.find("Traceback (most") == std::string::npos) return;

  static const Regex prefix(R"(\[(?:rank|default)(\d+)\]: ?)");
  std::string text = without_escapes(line).substr(0, longest_line);
  std::string rank;
  if (const auto found = prefix.search(text); found && found->group) {
    rank = found->group->in(text);
    text.erase(0, found->whole.end);
  }
  if (raised_ && raised_->age <= lines_after && raised_->rank == rank && !under_way_.contains(rank))
    raised_->lines.push_back(text);
  if (text.ends_with("Traceback (most recent call last):") && under_way_.size() < most_ranks) {
    under_way_[rank].clear();
    patience_ += usual_aftermath;
    return;
  }
  const auto frames = under_way_.find(rank);
  if (frames == under_way_.end()) return;
  frames->second.push_back(text);
  if (frames->second.size() > lines_before) frames->second.pop_front();
  static const Regex exception(R"(^[A-Za-z_][\w.<>]*(?::|$))");
  if (exception.search(text)) take(rank, text, std::move(under_way_.extract(frames).mapped()));
}

void Traceback::take(const std::string& rank, const std::string& exception, std::deque<std::string> lines) {
  static const Regex of_a_launcher(
      R"(^[\w.]*(?:ChildFailedError|CalledProcessError|ProcessRaisedException|ProcessExitedException|SignalException))"
      R"(|Connection (?:closed|reset) by peer)");
  const bool follows_from_it =
      raised_ && (of_a_launcher.search(exception) || (!raised_->rank.empty() && raised_->rank != rank));
  if (follows_from_it) return;
  raised_ = Raised{exception + (rank.empty() ? "" : " (on rank " + rank + ")"), rank, std::move(lines)};
  patience_ = usual_aftermath;
}

}  // namespace command
