#include "operations/record_files.hpp"

#include "runs/record_file.hpp"
#include "store/backlog.hpp"
#include "store/curves.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr Seconds gathering{1};
constexpr Seconds while_under_way{30};
// For each second that the writing takes.
constexpr double seconds_of_rest = 50;
constexpr Seconds longest_flush{20};
constexpr int64_t rows_at_once = 2000;
constexpr size_t marks_at_once = 200;

std::optional<RecordHead> head_of(Database& database, RunId id) {
  auto record = database.run(id);
  if (!record) return std::nullopt;
  RecordHead head{.record = std::move(*record), .spec = database.spec(id), .events = database.events(id)};
  if (const auto sweep = head.record.sweep ? database.sweep(*head.record.sweep) : std::nullopt)
    head.sweep = {*sweep, database.spec(sweep->id)};
  return head;
}

}  // namespace

Task<> RecordFiles::recover() {
  std::vector<RunId> stale;
  co_await storage_.read([&](Database& database) { stale = backlog::stale_folders(database.sqlite()); });
  unhurried_.insert(stale.begin(), stale.end());
  start();
}

void RecordFiles::on_changed(const Run& run) {
  const RunRecord& record = run.record;
  if (record.dir.empty() || run.spec.is_probe) return;
  mark(record.id, !is_active(record.state));
  if (!is_active(record.state) || record.epoch + record.logged > rows_at_once) return;
  // It is quickly written, so it need not wait for its turn.
  changed_.insert(record.id);
  if (!soon_.is_set()) soon_.set(gathering, [this] { start(); });
}

void RecordFiles::on_reported(const Run& run, const wire::Reported& /*reported*/) {
  if (!run.spec.is_probe) mark(run.record.id, false);
}

void RecordFiles::on_saved(const SweepPtr& sweep) {
  if (sweep->record.state == State::running) return;
  // Each trial has the sweep as it then stood. These are to have how it ended.
  const auto& points = sweep->study.entries();
  const auto last = std::find_if(points.rbegin(), points.rend(),
                                 [](const auto& point) { return point.second.status != TrialStatus::infeasible; });
  for (const auto number : {sweep->study.winner(), last == points.rend() ? std::nullopt : std::optional(last->first)}) {
    if (!number) continue;
    for (const auto& [id, trial] : points.at(*number).trials) mark(id, true);
  }
}

void RecordFiles::mark(RunId id, bool is_at_rest) {
  if (!(is_at_rest ? at_rest_ : under_way_).insert(id).second) return;
  storage_.write([id](Database& database) { backlog::set_stale(database.sqlite(), id, true); });
  if (is_at_rest) {
    under_way_.erase(id);
    changed_.erase(id);
    if (!soon_.is_set()) soon_.set(gathering, [this] { start(); });
  } else if (!later_.is_set()) {
    later_.set(std::max(while_under_way, seconds_of_rest * std::exchange(writing_time_, {})), [this] {
      unhurried_.merge(std::exchange(under_way_, {}));
      start();
    });
  }
}

void RecordFiles::start() {
  unhurried_.merge(std::exchange(changed_, {}));
  if (!std::exchange(is_writing_, true)) loop_.spawn(write_all_due());
}

Task<> RecordFiles::flush() {
  std::set<RunId> awaited = at_rest_;
  if (hurried_) awaited.insert(*hurried_);
  if (awaited.empty()) co_return;
  Alarm patience(loop_);
  patience.set(longest_flush, [this] { progressed_.notify(); });
  start();
  for (const RunId id : awaited) {
    while (patience.is_set() && (at_rest_.contains(id) || hurried_ == id)) co_await progressed_.wait();
  }
}

Task<> RecordFiles::write_all_due() {
  std::vector<RunId> written;
  while (!at_rest_.empty() || !unhurried_.empty()) {
    const bool is_hurried = !at_rest_.empty();
    std::set<RunId>& due = is_hurried ? at_rest_ : unhurried_;
    const RunId id = due.extract(due.begin()).value();
    if (is_hurried) hurried_ = id;
    const auto began = loop_.now();
    try {
      co_await write(id);
      written.push_back(id);
    } catch (const std::exception& error) {
      log_line(fmt("The record in the folder of run {} is left to the next supervisor: {}", label(id), error.what()));
    }
    if (!is_hurried) writing_time_ += loop_.now() - began;
    hurried_.reset();
    progressed_.notify();
    // Together, since each commit costs a sync.
    if (written.size() < marks_at_once && !(at_rest_.empty() && unhurried_.empty())) continue;
    std::erase_if(written, [&](RunId one) {
      return at_rest_.contains(one) || under_way_.contains(one) || unhurried_.contains(one);
    });
    storage_.write([ids = std::exchange(written, {})](Database& database) {
      for (const RunId one : ids) backlog::set_stale(database.sqlite(), one, false);
    });
  }
  is_writing_ = false;
  runs_.changed.notify();
}

Task<> RecordFiles::write(RunId id) {
  std::optional<RecordHead> head;
  std::optional<RecordWriter> file;
  int64_t after = 0;
  for (bool has_more = true; has_more; after += rows_at_once) {
    RecordRows rows;
    co_await storage_.read([&](Database& database) {
      if (after == 0) head = head_of(database, id);
      rows.reports = curves::epochs_after(database.sqlite(), id, after, rows_at_once);
      if (head && head->record.logged > 0) rows.steps = curves::steps_after(database.sqlite(), id, after, rows_at_once);
    });
    has_more = std::ssize(rows.reports) == rows_at_once || std::ssize(rows.steps) == rows_at_once;
    if (head) head->written_at = loop_.unix_time();
    co_await loop_.offload([&] {
      if (!file && head && owns_folder(head->record)) file.emplace(*head);
      if (file) file->add(rows);
      if (file && !has_more) file->finish();
    });
    if (!file) co_return;
  }
}

}  // namespace engine
