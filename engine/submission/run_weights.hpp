#pragma once

#include "sweeps/lookup.hpp"

// Finding the weights of earlier runs.
namespace engine {

/// `which` is "best", "last", or "" for the best if there is one. Throws if the run has no such file.
fs::path weights_file(const RunRecord& record, const std::string& which);

/// A value that stands for a file of another run, such as "run:12:best" or "--from=run:train:work/model.pt".
struct RunReference {
  std::string key_path;
  json::value* value = nullptr;
  std::string lead;            ///< what comes before it in a script's argument
  std::string run;             ///< an id or a name
  std::string part;            ///< "best", "last", "" for the best if there is one, or a path from "work"
  bool is_well_formed = true;  ///< otherwise it is a mistake if `run` is a run, and the script's own text if not
};

/// Those in init.weights and in what a script is given, and among the values that a sweep gives these.
std::vector<RunReference> references_in(Document& document);

/// The file or folder of that run which `part` stands for. Throws if it has none.
fs::path file_of(const RunRecord& record, const std::string& part);

/// Calls `change` on each text that a script is given, but for its program.
void for_each_script_value(json::object& tree, const std::function<void(const std::string&, json::value&)>& change);

/// Calls `change` on init.weights, and on each value that a sweep gives it, with its key path.
void for_each_initial_weights(json::object& tree, const std::function<void(const std::string&, json::value&)>& change);

}  // namespace engine
