#include "submission/submissions.hpp"

#include "submission/frozen_files.hpp"
#include "submission/kept_weights.hpp"
#include "text/codec.hpp"

namespace engine {

Task<std::vector<std::string>> Submissions::skip_completed(std::vector<CheckedFile>& files) {
  std::vector<std::string> skipped;
  co_await storage_.read([&](Database& database) {
    std::erase_if(files, [&](const CheckedFile& file) {
      const bool done = database.has_completed(file.fingerprint);
      if (done) skipped.push_back(file.file);
      return done;
    });
  });
  co_return skipped;
}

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

  Submitted submitted;
  const auto together = storage_.one_commit();
  for (const RunPtr& run : runs) {
    runs_.add(run);
    submitted.runs.push_back(run->record.id);
  }
  for (CheckedFile& file : files) {
    if (!file.sweep) continue;
    const Document& document = file.sweep->document();
    submitted.sweeps.push_back(sweeps_.add(
        {.name = text_of(member(document.tree, "name")), .submission = submission, .fingerprint = file.fingerprint},
        {encode(document), file.plugins, file.data_shapes, file.spec.submitter, file.sweep->number_kinds(),
         file.program.watched.has_value(), std::move(file.lessons)},
        std::move(file.descriptions), shared));
  }
  co_return submitted;
}

}  // namespace engine
