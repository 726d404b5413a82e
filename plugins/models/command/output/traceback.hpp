#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

namespace command {

/// Finds the exception that ended a Python program, among what it printed. A launcher prints its own after that, and
/// the other ranks theirs.
class Traceback {
 public:
  struct Raised {
    std::string exception;  ///< "ValueError: no rows", and its rank if it has one
    std::string rank;
    std::deque<std::string> lines;  ///< the last up to it, and the first of a longer message
    size_t age = 0;                 ///< lines since
  };

  void read(const std::string& line);
  /// Nothing if much was printed after it, which shows that the program went on.
  const std::optional<Raised>& cause() const { return raised_; }

 private:
  void take(const std::string& rank, const std::string& exception, std::deque<std::string> lines);

  std::map<std::string, std::deque<std::string>> under_way_;  ///< by rank
  std::optional<Raised> raised_;
  size_t patience_ = 0;
};

}  // namespace command
