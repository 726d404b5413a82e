#include "slurm/verdict.hpp"

#include <set>

#include "text/format.hpp"

namespace engine::slurm {

bool is_over(const std::string& state) {
  static const std::set<std::string> final{"BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
                                           "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",  "TIMEOUT"};
  return final.contains(state);
}

Intervention verdict_on(const Account& account) {
  using enum Intervention;
  const std::string state = account.state.value_or("");
  // The state is hidden while a job is completing, and forgotten some minutes later. Then the words have to do.
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return account.words.find(phrase) != std::string::npos; });
  };
  if (state == "TIMEOUT" || says({"DUE TO TIME LIMIT"})) return time_limit;
  if (state == "PREEMPTED" || says({"DUE TO PREEMPTION"})) return preempted;
  if (state == "OUT_OF_MEMORY" || says({"Out Of Memory", "exceeded memory limit", "Exceeded job memory limit"}))
    return out_of_memory;
  if (state == "NODE_FAIL" || state == "BOOT_FAIL" || says({"DUE TO NODE FAILURE"}) || account.was_cut_off)
    return node_lost;
  if (!account.state && !account.was_queued && !account.arrived) {
    // Not "job submit limit", which is in the one sentence that follows every refusal by a QOS.
    const bool may_pass =
        says({"MaxSubmit", "GrpSubmit", "Unable to contact", "timed out", "temporarily", "Zero Bytes"});
    return may_pass ? busy : refused;
  }
  // A job is cancelled too when its node cannot be reached or made ready.
  if (!account.arrived && says({"launch failed", "Task launch for", "io error", "still not ready", "boot of the nodes",
                                "PrologSlurmctld failed", "prolog failed"}))
    return node_lost;
  // Pre-emption with a grace time sends a plain SIGTERM, and a job that leaves in time has simply ended.
  if ((account.was_preempted || account.was_terminated) && (state == "COMPLETED" || state == "FAILED"))
    return preempted;
  if (says({"CANCELLED AT", "Job has been cancelled"})) return cancelled;
  if (state == "CANCELLED" && (account.was_terminated || account.was_interrupted || !account.arrived)) return cancelled;
  return account.arrived && !account.left ? node_lost : none;
}

std::string slurms_words(const std::string& printed) {
  std::vector<std::string> lines;
  for (const std::string& line : split(printed, '\n')) {
    const bool is_routine = line.ends_with("waiting for resources") || line.ends_with("allocated resources");
    if (!trim(line).empty() && !is_routine) lines.push_back(valid_utf8(line.substr(0, 300)));
  }
  if (lines.size() > 10) lines.erase(lines.begin(), lines.end() - 10);
  return join(lines, "\n");
}

}  // namespace engine::slurm
