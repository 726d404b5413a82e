#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/output.hpp"
#include "text/codec.hpp"

namespace engine::cli {

using namespace client;

enum ExitStatus { success = 0, failure = 1, bad_usage = 2, stopped_by_hand = 3 };

/// The exit status of `run` and `wait`.
int status_of(const json::value& report);
/// Of `stop`, `pause` and `shutdown`. It names each run that had to be killed, which is a failure.
int status_of_stopping(const json::value& report);

/// What was typed, by each option's name.
struct Arguments {
  std::map<std::string, std::vector<std::string>> given;

  bool has(const std::string& name) const { return given.contains(name) && !all(name).empty(); }
  const std::vector<std::string>& all(const std::string& name) const { return given.at(name); }
  std::string one(const std::string& name) const { return has(name) ? all(name).back() : ""; }
  json::value list(const std::string& name) const { return encode(all(name)); }
  bool wants_json() const { return has("--json"); }
};

struct Option {
  enum Count { none, one, many };

  std::string name;  ///< "--set"; "FILE" for a positional one; or "--" for all the words after that
  std::string help;
  Count values = none;
  std::string placeholder;
  bool required = false;
  std::string short_name;
};

inline Option one_run() { return {"RUN", "A run's id, a sweep's id such as s3, or a name", Option::one, "", true}; }
inline Option several_runs() { return {"RUN", "Runs' ids, sweeps' ids such as s3, or names", Option::many, "", true}; }

/// Only main.cpp knows the parser, which is slow to compile.
struct Verb {
  std::string name;
  std::string summary;
  std::vector<Option> options;
  int (*action)(const Arguments&) = nullptr;
};

/// In the order of `engine --help`.
std::vector<Verb> all_verbs();

Verb run_verb();
Verb rerun_verb();
Verb check_verb();
Verb evaluate_verb();
Verb predict_verb();
Verb stop_verb();
Verb early_stop_verb();
Verb pause_verb();
Verb resume_verb();
Verb set_verb();
Verb send_verb();
Verb wait_verb();
Verb ls_verb();
Verb show_verb();
Verb metrics_verb();
Verb best_verb();
Verb diff_verb();
Verb logs_verb();
Verb top_verb();
Verb ui_verb();
Verb export_verb();
Verb import_verb();
Verb clean_verb();
Verb rm_verb();
Verb devices_verb();
Verb memory_verb();
Verb plugins_verb();
Verb new_verb();
Verb debug_verb();
Verb completion_verb();
Verb serve_verb();
Verb shutdown_verb();

}  // namespace engine::cli
