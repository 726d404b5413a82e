#pragma once

#include <fstream>

#include "epochs.hpp"

namespace command {

/// Every report of a program that keeps its own checkpoint. That may be ahead of the engine's, and the program will not
/// print those epochs again.
class Journal {
 public:
  /// Reads what earlier attempts wrote.
  explicit Journal(const std::string& path);

  void add(const Report& report, bool is_counted_from_zero);
  size_t size() const { return size_; }

  std::deque<Report> earlier;
  bool counts_from_zero = false;

 private:
  std::ofstream file_;
  size_t size_ = 0;
};

}  // namespace command
