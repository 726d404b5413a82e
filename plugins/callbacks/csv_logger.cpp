#include <cmath>
#include <engine_sdk/callback.hpp>
#include <engine_sdk/csv.hpp>
#include <map>
#include <set>

#include "text_files.hpp"

namespace {

using namespace engine_sdk;

/// Keeps its rows in the checkpoint, so that a resume can write the file again as it was at that point.
class CsvLogger {
 public:
  static Params options() {
    return {param::string("filename", "Inside the run's folder, unless it is absolute").or_else("'metrics.csv'"),
            param::string("separator", "Between fields").or_else("','"),
            param::boolean("append", "Keep what the file held before the run").or_else("false")};
  }

  static void check(Host, const Value& options) {
    const std::string separator = options["separator"].string();
    if (separator.size() != 1 || separator.find_first_of("\"\r\n") == 0)
      options["separator"].reject(R"(expected one character, such as "," or "\t".)");
    if (!std::filesystem::path(options["filename"].string()).has_filename())
      options["filename"].reject("expected the name of a file.");
  }

  CsvLogger(Host host, const Value& options)
      : host_(host),
        path_(host.in_run_dir(options["filename"].string())),
        separator_(options["separator"].string().front()) {
    if (!options["append"].boolean()) return;
    // Kept beside the checkpoints, since a crash may come before the first of them.
    const std::string copy = host.in_run_dir("." + options["name"].string() + ".before");
    if (!std::filesystem::exists(copy)) callbacks::replace(copy, callbacks::read_whole(path_));
    earlier_ = callbacks::read_whole(copy);
    if (!earlier_.empty() && !earlier_.ends_with('\n')) earlier_ += '\n';
  }

  void on_train_begin() const { write_all(); }

  void on_epoch_end() {
    Row row{host_.run().epoch, {}};
    for (const auto& name : host_.metric_names()) row.values[name] = host_.metric(name).value_or(0);
    const size_t columns_before = columns_.size();
    add(row);
    if (rows_.size() > 1 && columns_.size() == columns_before) {
      callbacks::append(path_, line(row));
    } else {
      write_all();
    }
  }

  void save(const Writer& writer) const {
    std::string text;
    for (const Row& row : rows_) {
      text += std::to_string(row.epoch) + '\0' + std::to_string(row.values.size()) + '\0';
      for (const auto& [name, value] : row.values) text += name + '\0' + callbacks::shortest(value) + '\0';
    }
    writer.text("rows", text);
  }

  void load(const Reader& reader) {
    std::istringstream text{std::string(reader.text("rows"))};
    const auto next = [&] {
      std::string field;
      std::getline(text, field, '\0');
      return field;
    };
    for (std::string epoch; !(epoch = next()).empty();) {
      Row row{std::stoll(epoch), {}};
      for (auto count = std::stoll(next()); count > 0; --count) {
        const std::string name = next();
        const std::string value = next();
        std::from_chars(value.data(), value.data() + value.size(), row.values[name]);
      }
      add(row);
    }
  }

 private:
  struct Row {
    int64_t epoch;
    std::map<std::string, double> values;
  };

  void add(const Row& row) {
    rows_.push_back(row);
    for (const auto& [name, value] : row.values) columns_.insert(name);
  }

  std::string header() const {
    std::string text = "epoch";
    for (const auto& name : columns_) text += separator_ + csv_text(name, separator_);
    return text + "\n";
  }

  std::string line(const Row& row) const {
    std::string text = std::to_string(row.epoch);
    for (const auto& name : columns_) {
      const auto found = row.values.find(name);
      text += separator_;
      if (found == row.values.end()) {
        text += "NA";
      } else {
        text += std::isnan(found->second) ? "nan" : csv_quoted(callbacks::shortest(found->second), separator_);
      }
    }
    return text + "\n";
  }

  void write_all() const {
    std::string text = earlier_;
    if (!rows_.empty() && !earlier_.starts_with(header())) text += header();
    for (const Row& row : rows_) text += line(row);
    callbacks::replace(path_, text);
  }

  Host host_;
  std::string path_;
  char separator_;
  std::string earlier_;
  std::set<std::string> columns_;
  std::vector<Row> rows_;
};

}  // namespace

ENGINE_CALLBACK(CsvLogger, "csv_logger", "Writes each epoch's metrics to a CSV file")
