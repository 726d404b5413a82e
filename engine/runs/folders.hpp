#pragma once

#include "os/fd.hpp"
#include "run/record.hpp"

namespace engine {

/// Runs' folders. Every call blocks. A folder that is no longer the run's own is left alone.
class RunFolders {
 public:
  virtual ~RunFolders() = default;

  /// Sets the record's `dir`, `workdir` and `token`.
  virtual void create(const fs::path& parent, RunRecord& record, const RunSpec& spec) = 0;
  virtual void write_experiment(const RunRecord& record, const RunSpec& spec) = 0;
  virtual void remove(const RunRecord& record) = 0;
  virtual void remove_checkpoints(const RunRecord& record) = 0;
  /// Leaves in a script's work folder only what it wrote, if its worker could not.
  virtual void clean_up(const RunRecord& record, const RunSpec& spec) = 0;
  /// What its plugins last printed. The engine's own lines say nothing about a crash.
  virtual std::string log_tail(const RunRecord& record) = 0;
};

class DiskFolders final : public RunFolders {
 public:
  void create(const fs::path& parent, RunRecord& record, const RunSpec& spec) override;
  void write_experiment(const RunRecord& record, const RunSpec& spec) override;
  void remove(const RunRecord& record) override;
  void remove_checkpoints(const RunRecord& record) override;
  void clean_up(const RunRecord& record, const RunSpec& spec) override;
  std::string log_tail(const RunRecord& record) override;
};

/// Whether the folder at its `dir` is still its own.
bool owns_folder(const RunRecord& record);
/// The supervisor's own umask is private, so the submitter's is applied afterwards. False if it was there already.
bool make_folder(const fs::path& path, unsigned umask);
/// One that no other folder has.
std::string random_word();

}  // namespace engine
