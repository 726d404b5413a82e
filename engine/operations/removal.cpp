#include "operations/removal.hpp"

#include "submission/frozen_files.hpp"
#include "submission/kept_weights.hpp"
#include "text/format.hpp"

namespace engine {

Task<> Removal::remove(std::vector<SweepPtr> sweeps, std::vector<RunId> ids) {
  std::vector<RunPtr> runs;
  for (const RunId id : ids) {
    if (RunPtr run = co_await runs_.load(id)) runs.push_back(std::move(run));
  }
  for (const RunPtr& run : runs) {
    if (const auto sweep = run->record.sweep) co_await sweeps_.load(*sweep);
  }
  const auto in_use = [](const std::string& id) {
    return std::runtime_error(fmt("{0} is under way, so nothing was removed. `engine stop {0}` ends it.", id));
  };
  for (const SweepPtr& sweep : sweeps) {
    if (!sweep->is_settled()) throw in_use(label(sweep->record.id));
  }
  for (const RunPtr& run : runs) {
    if (!run->is_settled()) throw in_use(label(run->record.id));
  }
  const auto refuse_if_awaited = [&](const std::string& id) {
    if (const auto waiting = dependencies_.waiting_for(id); !waiting.empty())
      throw std::runtime_error(
          fmt("{0} is waiting for {1}, so nothing was removed. `engine stop {0}` gives it up.", waiting.front(), id));
  };
  for (const SweepPtr& sweep : sweeps) refuse_if_awaited(label(sweep->record.id));
  for (const RunPtr& run : runs) refuse_if_awaited(label(run->record.id));
  std::set<fs::path> kept;
  for (const SweepPtr& sweep : sweeps) add_kept_folders(sweep->config->document().tree, kept);
  for (const RunPtr& run : runs) add_kept_folders(run->spec.experiment, kept);
  for (const SweepPtr& sweep : sweeps) add_frozen_files(sweep->spec.submitter, kept);
  for (const RunPtr& run : runs) add_frozen_files(run->spec.submitter, kept);
  for (const SweepPtr& sweep : sweeps) sweeps_.remove(sweep->record.id);
  for (const RunPtr& run : runs) runs_.remove(run);
  plugins_.mark_untidy();
  co_await storage_.until_committed();
  for (const RunPtr& run : runs) co_await runs_.remove_folder(run->record);
  co_await release_kept(loop_, storage_, kept);
}

}  // namespace engine
