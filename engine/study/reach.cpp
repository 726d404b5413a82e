#include "study/reach.hpp"

#include "text/format.hpp"

namespace engine {
namespace {

bool overlap(const std::string& one, const std::string& other) {
  return one == other || one.starts_with(other + ".") || other.starts_with(one + ".");
}

}  // namespace

bool reaches(const std::string& key, const ProgramDescription& program) {
  const bool is_for_the_program =
      key == "seed" || key == "fit.batch_size" || overlap(key, "data") || overlap(key, "optimizer");
  return !is_for_the_program || !program.receives ||
         std::ranges::any_of(*program.receives, [&](const std::string& received) { return overlap(key, received); });
}

std::vector<std::string> unused_keys(const RunRecord& trial, const ProgramDescription& program) {
  std::vector<std::string> keys;
  for (const auto& param : trial.params) keys.emplace_back(param.key());
  if (trial.trial.seed) keys.emplace_back("seed");
  std::erase_if(keys, [&](const std::string& key) { return reaches(key, program); });
  return keys;
}

std::string surely_unused_key(const RunRecord& trial) {
  std::string unused;
  for (const auto& [key, value] : trial.params) {
    if (std::ranges::count(trial.trial.unused, std::string_view(key)) > 0) {
      if (unused.empty()) unused = key;
    } else if (!value.is_number()) {
      return "";
    }
  }
  return unused;
}

std::string how_to_pass(const std::string& key) {
  return fmt(
      R"(Pass it, as in args = {{ {0} = "{{{1}}}" }} in [model], or read it with engine_sdk's run.param("{1}").)",
      split(key, '.').back(), key);
}

}  // namespace engine
