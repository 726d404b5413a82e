#pragma once

#include <boost/describe/class.hpp>
#include <string>
#include <vector>

#include "text/json.hpp"

// What a submission keeps as it was. Members are stored by name, as in record.hpp.
namespace engine {

/// Where a script's code is to be found.
struct ProjectPaths {
  std::string folder;                    ///< the experiment file's
  std::vector<std::string> directories;  ///< each model.cwd of the submission
  std::vector<std::string> words;        ///< of its commands, as paths. Those that name files are frozen
  std::string runs;                      ///< where the runs' folders are made
};
BOOST_DESCRIBE_STRUCT(ProjectPaths, (), (folder, directories, words, runs))

/// A script's project, as it was submitted.
struct FrozenCode {
  ProjectPaths paths;
  std::vector<std::string> roots;  ///< the project, and the folders of any scripts outside it
  std::string base;                ///< the deepest folder that holds them all. The archive's names start there
  std::string hash;                ///< of the frozen files, but for experiment files
  std::string data_stamp;          ///< of the data that the experiment or the code names
  int64_t files = 0;
  std::string archive;                       ///< "" if it runs in place
  std::vector<std::string> former_archives;  ///< before each `resume --refreeze`
  std::string client;  ///< a folder with the Python client, which must not change under a run either
  double frozen_at = 0;
  double linked_at = 0;           ///< a linked file that has changed since then is not what earlier runs read
  bool sets_python_path = false;  ///< a launcher does
  bool is_compared = false;       ///< with the other runs of its sweep or submission
};
BOOST_DESCRIBE_STRUCT(FrozenCode, (),
                      (paths, roots, base, hash, data_stamp, files, archive, former_archives, client, frozen_at,
                       linked_at, sets_python_path, is_compared))

/// The folder, beside runs' folders, that holds their frozen code.
inline constexpr const char* code_store = ".code";

inline bool works_in_place(const FrozenCode& code, const json::object& experiment) {
  return code.archive.empty() || member(member(experiment, "model"), "in_place") == json::value(true);
}

/// As `engine show` gives it.
inline json::object provenance_of(const FrozenCode& code) {
  return {{"project", code.base},
          {"hash", code.hash.empty() ? json::value() : json::value(code.hash)},
          {"files", code.files},
          {"archive", code.archive.empty() ? json::value() : json::value(code.archive)}};
}

/// Copies that finished runs have left untouched, for the next run to take. None do unless this folder is there.
inline std::string spare_copies_of(const std::string& archive) { return archive + ".spare"; }

}  // namespace engine
