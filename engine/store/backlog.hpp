#pragma once

#include "run/record.hpp"
#include "store/sqlite.hpp"

// Work that a change leaves to be done. It is stored in the same commit, so no crash loses it.
namespace engine::backlog {

/// A call of `on_end`.
struct EndCall {
  std::string name;     ///< that no other has
  std::string subject;  ///< "12" or "s3"
  int64_t submission = 0;
  std::vector<std::string> command;
  json::object input;
  Submitter submitter;
};
BOOST_DESCRIBE_STRUCT(EndCall, (), (name, subject, submission, command, input, submitter))

void add_call(Sqlite& sqlite, const EndCall& call);
void forget_call(Sqlite& sqlite, const std::string& name);
/// Oldest first.
std::vector<EndCall> calls(Sqlite& sqlite);

/// Whether the record in that run's folder is behind the database's.
void set_stale(Sqlite& sqlite, RunId run, bool is_stale);
std::vector<RunId> stale_folders(Sqlite& sqlite);

}  // namespace engine::backlog
