#pragma once

#include "submission/submissions.hpp"

namespace engine {

struct CleanOrder {
  /// How many of each sweep's best points, and of the best among the runs that are named, are left whole.
  std::optional<size_t> keep_best;
  bool is_dry_run = false;
  control::Caller caller;
};

struct Cleaned {
  struct Spared {
    RunId id{};
    std::string why;
    BOOST_DESCRIBE_CLASS(Spared, (), (id, why), (), ())
  };
  std::vector<RunId> runs;
  std::vector<Spared> spared;
  std::vector<std::string> unused;  ///< frozen code and plugin builds that nothing names
  Bytes freed;
  bool dry_run = false;
};
BOOST_DESCRIBE_STRUCT(Cleaned, (), (runs, spared, unused, freed, dry_run))

/// Frees the disk, and keeps the results.
class Cleaning {
 public:
  Cleaning(Loop& loop, Storage& storage, Runs& runs, Sweeps& sweeps, Lookup& lookup, const PluginCatalog& plugins,
           const Submissions& submissions)
      : loop_(loop),
        storage_(storage),
        runs_(runs),
        sweeps_(sweeps),
        lookup_(lookup),
        plugins_(plugins),
        submissions_(submissions) {}

  Task<Cleaned> clean(Targets targets, CleanOrder order);

 private:
  struct Needs {
    std::map<RunId, std::string> reasons;       ///< why a run must be left whole
    std::multimap<RunId, std::string> readers;  ///< the ids of the scripts that were given its files
  };
  Task<Needs> needs_of(std::vector<RunPtr> runs);
  Task<std::set<fs::path>> unused_copies(std::set<fs::path> runs_folders, std::string tag);

  Loop& loop_;
  Storage& storage_;
  Runs& runs_;
  Sweeps& sweeps_;
  Lookup& lookup_;
  const PluginCatalog& plugins_;
  const Submissions& submissions_;
};

}  // namespace engine
