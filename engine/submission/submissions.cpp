#include "submission/submissions.hpp"

#include "submission/frozen_files.hpp"
#include "submission/kept_weights.hpp"
#include "text/codec.hpp"

namespace engine {

namespace {

/// Those that are files of the same submission have only now been given ids.
Prerequisites with_ids(Prerequisites prerequisites, const KnownNames& siblings) {
  for (Prerequisite& one : prerequisites.all) {
    if (one.id.empty()) one.id = siblings.at(one.name);
  }
  return prerequisites;
}

}  // namespace

Task<Submitted> Submissions::enqueue(std::vector<CheckedFile> files, Environment environment,
                                     std::function<bool()> is_abandoned) {
  const auto shared = std::make_shared<const Environment>(std::move(environment));
  const int64_t submission = ++runs_.last_submission;
  const StoredEnvironment stored = environments_.keep(*shared, submission);
  for (CheckedFile& file : files) {
    file.spec.submitter.environment = stored;
    if (auto& code = file.spec.submitter.code) code->is_compared = file.sweep || files.size() > 1;
  }
  std::vector<RunPtr> runs;
  std::set<fs::path> kept_weights;
  std::exception_ptr failure;
  try {
    for (CheckedFile& file : files) {
      const fs::path folder = runs_.parent_folder(file.spec);
      co_await loop_.offload([&] {
        if (folder.is_absolute()) hide_from_git(folder, file.spec.submitter.umask);
        keep_initial_weights(file, folder, kept_weights);
      });
      if (file.sweep) continue;
      runs.push_back(co_await runs_.create(file.spec, shared, submission));
      runs.back()->record.fingerprint = file.fingerprint;
      runs.back()->record.prerequisites = file.prerequisites;
      runs.back()->record.changes = file.changes;
    }
    if (dispatcher_.is_closed)
      throw std::runtime_error("the supervisor is shutting down, so nothing was submitted. Try again.");
    if (is_abandoned()) throw std::runtime_error("the client has left.");
  } catch (...) {
    failure = std::current_exception();
  }
  if (failure) {
    for (const RunPtr& run : runs) co_await runs_.remove_folder(run->record);
    co_await release_kept(loop_, storage_, kept_weights);
    std::rethrow_exception(failure);
  }

  KnownNames siblings;
  for (const RunPtr& run : runs) siblings[run->record.name] = label(run->record.id);
  int64_t last_sweep = sweeps_.last_id;
  for (const CheckedFile& file : files) {
    if (file.sweep) siblings[text_of(member(file.sweep->document().tree, "name"))] = label(SweepId{++last_sweep});
  }
  Submitted submitted;
  const auto together = storage_.one_commit();
  for (const RunPtr& run : runs) {
    run->record.prerequisites = with_ids(run->record.prerequisites, siblings);
    if (run->record.prerequisites.are_awaited) run->record.reason = Reason::waiting_for_runs;
    runs_.add(run);
    submitted.runs.push_back(run->record.id);
  }
  for (CheckedFile& file : files) {
    if (!file.sweep) continue;
    const Document& document = file.sweep->document();
    SweepRecord record{.name = text_of(member(document.tree, "name")),
                       .note = text_of(member(document.tree, "note")),
                       .prerequisites = with_ids(file.prerequisites, siblings),
                       .submission = submission,
                       .fingerprint = file.fingerprint};
    if (document.tree.contains("tags")) decode(member(document.tree, "tags"), record.tags);
    submitted.sweeps.push_back(
        sweeps_.add(std::move(record),
                    {encode(document), file.plugins, file.data_shapes, file.spec.submitter, file.sweep->number_kinds(),
                     file.program.watched.has_value(), std::move(file.lessons)},
                    std::move(file.descriptions), shared));
  }
  co_return submitted;
}

}  // namespace engine
