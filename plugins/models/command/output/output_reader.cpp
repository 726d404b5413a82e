#include "output_reader.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <engine_sdk/metric_name.hpp>
#include <utility>

#include "../monitors.hpp"
#include "../program_services.hpp"

namespace command {
namespace {

constexpr const char* reports_taken_array = "command/reports_taken";

/// The metric whose reports end epochs. A monitor that is printed once, at the end, would not do.
std::string epoch_metric(engine_sdk::Host host, const std::vector<std::string>& names) {
  const engine_sdk::Value monitor = host.experiment()["fit"]["monitor"];
  std::string usual = engine_sdk::default_monitor(names);
  if (!monitor.exists() || std::ranges::count(names, monitor.string()) == 0) return usual;
  const bool gives_way = engine_sdk::is_validation_metric(usual) && !engine_sdk::is_validation_metric(monitor.string());
  return gives_way ? usual : monitor.string();
}

MetricPatterns patterns_of(engine_sdk::Host host) {
  const engine_sdk::Value table = host.experiment()["model"]["metric_patterns"];
  if (table.size() > 0) return MetricPatterns(table);
  std::vector<std::string> names = monitored_metrics(host);
  if (names.empty()) names.emplace_back("val_loss");
  return MetricPatterns(names);
}

struct BarText {
  size_t end = 0;  ///< a line that was printed while the bar was showing may follow it
  bool is_full = false;
};

std::optional<BarText> find_bar(const std::string& text) {
  static const Regex tqdm(R"((?:\b(\d{1,3})%\|[^|]*\| *\S+|\b\d+[a-z]+) \[\d+:\d\d(?:[^\[\]]|\[[^\[\]]*\])*(?:\]|$))");
  static const Regex keras_or_rich("^ *(\\d+/\\w+) (?:\u2501|\\[[=>.]{5})|(?:\u2501|\u2578|\u257a){5} +(\\d+/\\w+)");
  if (const auto bar = tqdm.search(text)) return BarText{bar->whole.end, !bar->group || bar->group->in(text) == "100"};
  const auto bar = keras_or_rich.search(text);
  if (!bar || !bar->group) return std::nullopt;
  const std::string_view count = bar->group->in(text);
  return BarText{text.size(), count.substr(0, count.find('/')) == count.substr(count.find('/') + 1)};
}

/// As it is printed: "Epoch 3/10", "[3, 2000]" for an epoch and a batch, or the count of a bar over the epochs. Hugging
/// Face counts 0.5 for half of the first.
EpochLabel label_in(const std::string& text) {
  static const Regex label(
      R"((?i)(?<![\w/]|best |per |at |from )epoch[ :=\[(#'"]{1,5}(\d{1,9}(?:\.\d+)?)(?![\w%]|\.\d))"
      R"(|^\[(\d{1,9}), +\d+\] |^\W*epochs?\W+\d+%\|[^|]*\| *(\d{1,9})/)");
  const auto match = label.search(text);
  if (!match || !match->group) return std::nullopt;
  return static_cast<int64_t>(std::ceil(std::strtod(std::string(match->group->in(text)).c_str(), nullptr)));
}

/// A checkpoint's name, such as epoch=2-val_loss=0.31.ckpt, holds an epoch and a metric that are no news.
std::string without_file_names(std::string text) {
  static const Regex name(R"((?<!\S)\S+\.(?:ckpt|pt|pth|h5|hdf5|keras|safetensors)\b)");
  while (const auto match = name.search(text)) text.erase(match->whole.begin, match->whole.end - match->whole.begin);
  return text;
}

}  // namespace

OutputReader::OutputReader(engine_sdk::Host host)
    : host_(host),
      has_patterns_(host.experiment()["model"]["metric_patterns"].size() > 0),
      patterns_(patterns_of(host)),
      epochs_(patterns_.names(), epoch_metric(host, patterns_.names())) {}

void OutputReader::discard() {
  epochs_.finish(false);
  reports().clear();
  bar_ = {};
  batches_ = {};
}

void OutputReader::stop_looking() {
  if (is_idle()) return;
  discard();
  patterns_ = MetricPatterns(std::vector<std::string>{});
}

void OutputReader::add(Report report) {
  reports().push_back(std::move(report));
  write_journal(reports().size() - 1);
}

void OutputReader::read(const std::string& line, bool is_redraw) {
  if (is_idle()) return;
  const size_t known = reports().size();
  read_text(line, is_redraw);
  write_journal(known);
}

void OutputReader::read_text(const std::string& line, bool is_redraw) {
  const std::string text = without_escapes(line);
  if (const auto bar = find_bar(text)) {
    const std::string rest = text.substr(bar->end);
    const bool has_rest = rest.find_first_not_of(' ') != std::string::npos;
    static const Regex over_epochs(R"((?i)^\W*epochs?\W+\d+%)");
    read_bar(text.substr(0, bar->end), !is_redraw && bar->is_full && !has_rest && !over_epochs.search(text));
    if (has_rest && !is_redraw) read_line(without_file_names(rest));
  } else {
    is_redraw ? read_bar(line, false) : read_line(without_file_names(line));
  }
  if (has_patterns_ && !patterns_.misreading().empty() && !std::exchange(has_warned_, true))
    host_.record_event("warning", patterns_.misreading() + " The program trains on, but its run will fail.");
}

EpochLabel OutputReader::follow_label(const std::string& text, bool has_metrics) {
  static const Regex heading(R"((?i)^\W*(?:\w+ )?epoch)");
  EpochLabel own = label_in(text);
  if (!own || (!has_metrics && !heading.search(text))) return heading_;
  counts_from_zero_ = counts_from_zero_ || (own == 0 && !latest_label_ && !heading_);
  *own += counts_from_zero_ ? 1 : 0;
  // A heading counts up. "epoch: 200" among the settings is none.
  const bool counts_up =
      heading_ ? *own == *heading_ + 1 : *own == 1 || (resumed_after_ > 0 && *own <= resumed_after_ + 2);
  if (has_metrics ? heading_.has_value() : counts_up) heading_ = own;
  return has_metrics ? own : heading_;
}

void OutputReader::read_bar(const std::string& text, bool is_finished) {
  Metrics metrics = patterns_.read(text);
  const std::string shown = without_escapes(text);
  const EpochLabel label = follow_label(shown, !metrics.empty());
  // One line may be only a baseline, printed before training.
  std::erase_if(metrics, [&](const auto& metric) { return printed_[metric.first].lines > 1; });
  // Lightning's bar is left full while it validates, and is then redrawn for the same epoch.
  const bool is_another = bar_.is_finished && !metrics.empty() && !label_in(shown);
  if (is_another || (label && bar_.label && label != bar_.label)) take_bar();
  if (metrics.empty()) return;
  metrics.merge(bar_.metrics);
  bar_ = {std::move(metrics), label, is_finished};
}

void OutputReader::take_bar() {
  Bar bar = std::exchange(bar_, {});
  // A bar goes on showing the last validation's figures through the epochs that have none.
  std::erase_if(bar.metrics, [&](const auto& metric) {
    return !bar.is_finished && last_from_bar_.contains(metric.first) &&
           last_from_bar_.at(metric.first) == metric.second;
  });
  for (const auto& [name, value] : bar.metrics) last_from_bar_[name] = value;
  if (bar.metrics.empty()) return;
  epochs_.add(bar.metrics, bar.label);
  if (bar.label) latest_label_ = bar.label;
}

/// "New best, saving (val_loss=0.31)" says again what has been reported.
void OutputReader::drop_echoes(Metrics& metrics, const std::string& text, bool begins_epoch) {
  static const Regex remark("(?i)best|sav(?:e|ing)|checkpoint|improv|restor|final|load");
  if (begins_epoch || !remark.search(text)) return;
  std::erase_if(metrics, [&](const auto& metric) {
    const Printed& before = printed_[metric.first];
    const auto is_rounded = [&](double earlier) {
      return std::ranges::any_of(std::array{1e3, 1e4, 1e5, 1e6},
                                 [&](double scale) { return std::round(earlier * scale) / scale == metric.second; }) ||
             earlier == metric.second;
    };
    return before.lines > 0 && std::ranges::any_of(std::array{before.last, before.lowest, before.highest}, is_rounded);
  });
}

void OutputReader::read_line(const std::string& text) {
  static const Regex step_zero(R"((?i)\b(?:step|iter|iteration)\W{1,3}0(?![\d.]))");
  Metrics metrics = patterns_.read(text);
  const std::string shown = without_escapes(text);
  const EpochLabel label = follow_label(shown, !metrics.empty());
  drop_echoes(metrics, shown, label && label != latest_label_);
  for (const auto& [name, value] : metrics) {
    Printed& printed = printed_[name];
    printed = {printed.lines + 1, value, std::fmin(printed.lowest, value), std::fmax(printed.highest, value)};
    bar_.metrics.erase(name);
  }
  const bool has_moved_on = label && bar_.label && label != bar_.label;
  if (has_moved_on || (!metrics.empty() && (bar_.is_finished || !bar_.metrics.contains(epochs_.monitor())))) take_bar();
  if (metrics.empty()) return;
  if (label) latest_label_ = label;
  const std::string& monitor = epochs_.monitor();
  if (!label && metrics.contains(monitor) && epochs_.count(monitor) == 0 && step_zero.search(shown)) {
    epochs_.add_baseline(metrics);
    return;
  }
  const bool is_held_out = engine_sdk::is_validation_metric(monitor);
  // A pattern has chosen its lines.
  if (sees_steps_ && metrics.contains(monitor) && (is_held_out || !has_patterns_)) {
    const auto kind = BatchLines::kind_of(shown, label.has_value(), is_held_out);
    if (BatchLines::is_training(kind)) log_by_step(host_, -1, metrics);
    batches_.add(kind, shown, metrics, label);
    take_batches();
    return;
  }
  epochs_.add(metrics, label);
}

void OutputReader::take_batches() {
  for (const Report& report : std::exchange(batches_.reports, {})) epochs_.add(report.metrics, report.label);
}

bool OutputReader::end_validation() {
  sees_steps_ = true;
  const size_t known = reports().size();
  batches_.end_validation();
  take_batches();
  write_journal(known);
  return reports().size() > known;
}

void OutputReader::settle() {
  const size_t known = reports().size();
  batches_.finish(false);
  take_batches();
  write_journal(known);
}

void OutputReader::keep_journal() {
  Journal& journal = journal_.emplace(host_.in_run_dir(".reports"));
  reports() = std::move(journal.earlier);
  counts_from_zero_ = journal.counts_from_zero;
  for (const Report& report : reports()) {
    if (report.place == Report::Place::ends_epoch) resumed_after_ = report.label.value_or(resumed_after_ + 1);
  }
  epochs_.resume_after(resumed_after_);
}

void OutputReader::write_journal(size_t from) {
  if (!journal_) return;
  Journal& journal = *journal_;
  for (; from < reports().size(); ++from) journal.add(reports()[from], counts_from_zero_);
}

void OutputReader::save(const engine_sdk::Writer& writer) const {
  if (journal_) writer.value(reports_taken_array, static_cast<int64_t>(journal_->size() - epochs_.reports.size()));
}

void OutputReader::load(const engine_sdk::Reader& reader) {
  if (!journal_) return;
  int64_t taken = 0;
  reader.value(reports_taken_array, taken);
  reports().erase(reports().begin(), reports().begin() + std::min<int64_t>(taken, std::ssize(reports())));
}

void OutputReader::finish(bool has_succeeded) {
  const size_t known = reports().size();
  batches_.finish(has_succeeded);
  take_batches();
  if (has_succeeded || bar_.is_finished) take_bar();
  epochs_.finish(has_succeeded);
  write_journal(known);
}

bool OutputReader::is_surely_an_epoch(const Report& report, int64_t planned) const {
  const auto has_had_its_turns = [&](const std::string& name) { return epochs_.count(name) >= planned; };
  // Folds start their count again.
  if (report.label) return *report.label > planned;
  return engine_sdk::is_validation_metric(epochs_.monitor()) ||
         std::ranges::all_of(patterns_.names(), has_had_its_turns);
}

void OutputReader::account_for_patterns() const {
  // With no monitor named, nobody asked for its output to be read.
  if (!patterns_.misreading().empty() && (has_patterns_ || !monitored_metrics(host_).empty()))
    throw engine_sdk::Error(patterns_.misreading());
  if (!has_patterns_) return;
  const std::string& monitor = epochs_.monitor();
  if (last_from_bar_.contains(monitor) && epochs_.count(monitor) == 1 && latest_label_ > 1) {
    host_.record_event("warning", "Its progress bar showed " + monitor +
                                      " only once, so that is taken for the best. Print it at each validation, or give "
                                      "Lightning a TQDMProgressBar.");
  }
  for (const std::string& name : patterns_.names()) {
    if (epochs_.count(name) > 0 || resumed_after_ > 0) continue;
    const std::string& near_miss = patterns_.near_miss(name);
    const std::string message = "Nothing that the program printed matched the metric_patterns of " + name + ". " +
                                (near_miss.empty() ? "`engine logs` shows what it printed." : near_miss);
    if (!near_miss.empty() && name == epochs_.monitor()) throw engine_sdk::Error(message);
    host_.record_event("warning", message);
  }
}

}  // namespace command
