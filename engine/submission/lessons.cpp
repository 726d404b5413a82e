#include "submission/lessons.hpp"

#include "run/error.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr int64_t fewest_scores = 3;

Lesson lesson_from(const Sweep& earlier, const SweepConfig& config) {
  const std::string id = label(earlier.record.id);
  std::vector<std::string> keys;
  for (const Axis& axis : earlier.config->axes()) keys.push_back(axis.key);
  if (std::ranges::none_of(config.axes(), [&](const Axis& axis) { return std::ranges::count(keys, axis.key) > 0; }))
    throw UsageError(fmt("{} varies none of the keys that this sweep does. Its keys are: {}.", id, join(keys, ", ")));
  Lesson lesson = earlier.study.lesson_for(config.axes());
  if (std::ranges::count_if(lesson.points, [](const Lesson::Point& point) { return point.loss.has_value(); }) <
      fewest_scores)
    throw UsageError(fmt("fewer than {} trials of {} have a score. Wait for it, or name another.", fewest_scores, id));
  return lesson;
}

}  // namespace

Task<> pin_teachers(Lookup& lookup, Document& document, fs::path callers_directory, KnownNames known) {
  if (!value_at(document.tree, "sweep.learn_from").is_array()) co_return;
  const std::vector<fs::path> places{(callers_directory / document.file).parent_path(), callers_directory};
  for (json::value& teacher : document.tree.at("sweep").at("learn_from").get_array()) {
    const std::string name = text_of(teacher);
    if (known.contains(name) && !known.at(name).empty()) teacher = known.at(name);
    if (known.contains(name) || name.empty()) continue;
    try {
      const Target found = co_await lookup.find_one(name, places);
      teacher = found.id();
    } catch (const std::runtime_error& error) {
      throw UsageError(document.complaint("sweep.learn_from", error.what()));
    }
  }
}

Task<std::vector<Lesson>> gather_lessons(Lookup& lookup, std::shared_ptr<const SweepConfig> config,
                                         fs::path callers_directory) {
  const Document& document = config->document();
  const std::vector<fs::path> places{(callers_directory / document.file).parent_path(), callers_directory};
  std::vector<Lesson> lessons;
  if (config->settings().learn_from.empty()) co_return lessons;
  try {
    const Targets found = co_await lookup.find(config->settings().learn_from, Naming::newest, places);
    if (!found.runs.empty())
      throw UsageError(fmt("{} is a run. Name a sweep, such as s3.", label(found.runs.front()->record.id)));
    for (const SweepPtr& earlier : found.sweeps) lessons.push_back(lesson_from(*earlier, *config));
  } catch (const std::runtime_error& error) {
    throw UsageError(document.complaint("sweep.learn_from", error.what()));
  }
  co_return lessons;
}

}  // namespace engine
