#pragma once

#include "submission/checker.hpp"

namespace engine {

/// The state of the git repository at `root`, as the command that asks has found it.
struct Repository {
  std::string root;
  json::value git;
};
BOOST_DESCRIBE_STRUCT(Repository, (), (root, git))

/// `engine resume --refreeze`: takes projects' code as it now is, once for each submission's project.
class Refreezing {
 public:
  Refreezing(Checker& checker, Repository repository) : checker_(checker), repository_(std::move(repository)) {}

  /// Throws a UsageError if it has no frozen code, or the new code could not start. They change nothing yet.
  Task<> prepare(RunPtr run, Environment environment);
  Task<> prepare(SweepPtr sweep, Environment environment);

  /// Gives a sentence for the record.
  std::string apply(Run& run) const;
  /// Gives the short hash of the code that it had, or "" if that is the same.
  std::string apply(Sweep& sweep) const;

 private:
  Task<> prepare(std::string whose, RunSpec spec, Environment environment);
  const wire::Checked& found_for(const Submitter& submitter) const;
  std::string take_up(Submitter& submitter) const;
  json::value git_of(const Submitter& submitter) const;

  Checker& checker_;
  Repository repository_;
  std::map<std::string, wire::Checked> found_;
};

}  // namespace engine
