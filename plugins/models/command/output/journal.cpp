#include "journal.hpp"

#include <cstdlib>
#include <filesystem>
#include <iomanip>
#include <limits>

namespace command {

Journal::Journal(const std::string& path) : file_(path, std::ios::app) {
  std::ifstream entries(path);
  std::streamoff whole = 0;
  int place = 0;
  int64_t label = 0;
  for (size_t count = 0; entries >> counts_from_zero >> place >> label >> count; whole = entries.tellg()) {
    Report report{{}, static_cast<Report::Place>(place), label < 0 ? EpochLabel() : label};
    std::string name;
    std::string value;
    for (; count > 0 && entries >> std::quoted(name) >> value; --count)
      report.metrics[name] = std::strtod(value.c_str(), nullptr);
    if (entries.get() != '\n') break;
    earlier.push_back(std::move(report));
  }
  size_ = earlier.size();
  // A full disk may have cut the last one short.
  std::filesystem::resize_file(path, static_cast<uintmax_t>(whole));
  file_.precision(std::numeric_limits<double>::max_digits10);
}

void Journal::add(const Report& report, bool is_counted_from_zero) {
  file_ << is_counted_from_zero << ' ' << static_cast<int>(report.place) << ' ' << report.label.value_or(-1) << ' '
        << report.metrics.size();
  for (const auto& [name, value] : report.metrics) file_ << ' ' << std::quoted(name) << ' ' << value;
  file_ << '\n' << std::flush;
  ++size_;
}

}  // namespace command
