#pragma once

#include "project/clean_up.hpp"
#include "worker/abi/host.hpp"

namespace engine {

/// The folder in which a script with frozen code works, for one attempt.
class ScriptFolder {
 public:
  /// Sets it up, and tells the host and the environment where it is.
  ScriptFolder(const wire::Job& job, const FrozenCode& code, Host& host);

  /// Once the script has gone: clears up, and says what it wrote. Fails a run that cannot be compared with its
  /// siblings.
  void close(wire::Ended& ended);

 private:
  std::string path_in_run(const std::string& path) const;
  std::string shown(const std::string& path) const;
  void hand_over_shared() const;
  /// A checkpoint of the project's that it read, and then wrote the like of. "" if there is none.
  std::string resumed_leftover(const std::vector<std::string>& read, const project::Leftovers& left) const;
  void report_written(const std::map<std::string, int64_t>& written) const;
  std::vector<std::string> links_used(const project::Leftovers& left, bool records_access) const;

  const wire::Job& job_;
  const FrozenCode& code_;
  Host& host_;
  project::Mirror mirror_;
  std::string directory_;
  std::vector<std::string> shared_;
  double began_at_;
};

}  // namespace engine
