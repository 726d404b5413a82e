#pragma once

#include <set>

#include "os/fd.hpp"
#include "run/record.hpp"

// The copy of a run's record in its folder: a line of JSON for the head, then one for each report and each row by step.
// Every call blocks.
namespace engine {

struct SweepCopy {
  SweepRecord record;
  SweepSpec spec;
};
BOOST_DESCRIBE_STRUCT(SweepCopy, (), (record, spec))

struct RecordHead {
  int version = 1;
  double written_at = 0;
  RunRecord record;
  RunSpec spec;
  std::vector<RunEvent> events;
  std::optional<SweepCopy> sweep;
};
BOOST_DESCRIBE_STRUCT(RecordHead, (), (version, written_at, record, spec, events, sweep))

struct RecordRows {
  std::vector<EpochRecord> reports;
  std::vector<StepRecord> steps;
};

/// The file appears whole, or not at all. It has nothing of the submitter's environment.
class RecordWriter {
 public:
  explicit RecordWriter(RecordHead head);
  RecordWriter(const RecordWriter&) = delete;
  RecordWriter& operator=(const RecordWriter&) = delete;
  ~RecordWriter();

  void add(const RecordRows& rows) const;
  void finish() const;

 private:
  fs::path target_;
  fs::path temporary_;
  Fd file_;
};

/// They throw if the folder has no record that this engine can read.
RecordHead read_record_head(const fs::path& folder);
RecordRows read_record_rows(const fs::path& folder);

/// Those of `paths`, in the frozen code's folder, that no run's record beside that names. Several homes may keep their
/// runs in one place.
std::set<fs::path> unnamed_by_neighbours(std::set<fs::path> paths);

}  // namespace engine
