#pragma once

#include "protocol/control.hpp"
#include "runs/dispatcher.hpp"
#include "submission/plugin_catalog.hpp"
#include "submission/prerequisites.hpp"
#include "sweeps/lookup.hpp"

namespace engine {

/// An experiment file that has passed every check.
struct CheckedFile {
  std::string file;
  RunSpec spec;  ///< of a sweep's first sound point
  std::string launcher;
  std::vector<DeviceChoice> devices;
  std::shared_ptr<const SweepConfig> sweep;  ///< null for a single run
  std::map<std::string, PluginBuild> plugins;
  Descriptions descriptions;
  json::value data_shapes;
  ProgramDescription program;
  std::string fingerprint;
  ProjectPaths project;  ///< of a script
  std::vector<Lesson> lessons;
  Prerequisites prerequisites;
  std::string completed_as;     ///< the id of an earlier one, for which it is skipped
  std::vector<Change> changes;  ///< of the run that it repeats

  /// Nothing if only another budget ends them.
  std::optional<int64_t> runs() const;
  std::string name() const { return text_of(member(spec.experiment, "name")); }
};

/// Equal for files that would do the same work.
std::string fingerprint_of(const CheckedFile& checked);

/// What an earlier submission has kept, to be used in place of the project's files and plugins as they now are.
struct Precedent {
  Document document;
  std::map<std::string, PluginBuild> plugins;
  json::value data_shapes;
  Submitter submitter;
  NumberKinds number_kinds;
  bool is_watched = false;
  KnownNames names;
};
Precedent precedent_of(const Target& target);

/// What `engine evaluate` or `engine predict` is asked to do.
struct InferenceOrder {
  Inference inference;
  std::vector<Document> experiments;
  std::vector<std::string> runs;  ///< in their place, by id or name
  std::vector<fs::path> places;   ///< where those are looked for
  std::string weights;            ///< "best", "last", or "" for the best if there is one
  std::vector<std::string> assignments;
  KnownNames names;
};

/// Whether code and data are to be kept as they are now, or only looked at.
enum class Purpose { check, run };

/// From documents to specifications that are ready to queue. Whatever is wrong throws a UsageError with a file and a
/// line.
class Checker {
 public:
  Checker(Loop& loop, const Runs& runs, Dispatcher& dispatcher, Lookup& lookup, PluginCatalog& plugins,
          Preflight& preflight)
      : loop_(loop), runs_(runs), dispatcher_(dispatcher), lookup_(lookup), plugins_(plugins), preflight_(preflight) {}

  /// Checks keys, then devices, then data, then the plugins' own checks.
  Task<CheckedFile> check_file(Document document, control::Caller caller, Notify notify, Purpose purpose,
                               KnownNames known = {});
  /// The same, for a run on kept code and plugins. A script itself is not looked at.
  Task<CheckedFile> check_kept(Precedent precedent, control::Caller caller, Notify notify);
  /// It goes on past a bad file, so that the user hears of them all at once.
  Task<std::vector<CheckedFile>> check_all(std::vector<Document> documents, control::Caller caller, Notify notify,
                                           Purpose purpose, bool skips_completed = false);
  Task<std::vector<CheckedFile>> check_inference(InferenceOrder order, control::Caller caller, Notify notify);

  /// Checks every value of a sweep, and its budget. Gives it with the kind of number that each range's key takes.
  Task<std::shared_ptr<const SweepConfig>> check_space(std::shared_ptr<const SweepConfig> config,
                                                       const control::Caller& caller, CheckedFile& checked);

  /// For a run that is to resume with other settings. `environment` is for_checks.
  Task<> check_again(const Document& document, const RunSpec& spec, const Environment& environment);
  /// The part of that which says whether any device could take it.
  Task<> check_placement(const Document& document, const RunSpec& spec, const Environment& environment);
  /// Freezes a script's project again, as it now is. Gives that, and the hashes of the files that its command names.
  Task<wire::Checked> refreeze(Document document, RunSpec spec, Environment environment);
  Task<Environment> environment_for_checks(const Document& document, Environment environment);

 private:
  Task<> check_settings(Document& document, const control::Caller& caller, KnownNames known, NumberKinds kinds,
                        CheckedFile& checked);
  Task<Document> check_a_point(const Document& document, Submitter submitter, const control::Caller& caller,
                               Notify notify, Purpose purpose, CheckedFile& checked);
  Task<> gather_plugins(const Document& document, const control::Caller& caller, CheckedFile& checked);
  Task<json::object> check_keys(Document document, const control::Caller& caller, CheckedFile& checked);
  Task<NumberKinds> check_values(std::shared_ptr<const SweepConfig> config, const control::Caller& caller,
                                 CheckedFile& checked);
  Task<wire::Checked> check_with_plugins(const Document& document, const RunSpec& spec, const Environment& environment,
                                         Notify notify, Purpose purpose = Purpose::check);

  // inference.cpp
  Task<CheckedFile> check_subject(Document document, InferenceOrder order, std::map<std::string, PluginBuild> builds,
                                  control::Caller caller, Notify notify);
  Task<CheckedFile> check_trained(RunPtr run, InferenceOrder order, control::Caller caller, Notify notify);
  Task<std::vector<CheckedFile>> check_awaited(Target subject, InferenceOrder order, control::Caller caller,
                                               Notify notify);

  Loop& loop_;
  const Runs& runs_;
  Dispatcher& dispatcher_;
  Lookup& lookup_;
  PluginCatalog& plugins_;
  Preflight& preflight_;
};

/// For the verbs that work at once, and on this machine's devices alone.
void require_this_machine(const CheckedFile& file, const std::string& verb);

Submitter submitter_of(const control::Caller& caller);

}  // namespace engine
