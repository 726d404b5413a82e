#include "slurm/queue.hpp"

#include <unistd.h>

#include "text/format.hpp"

namespace engine::slurm {
namespace {

// Slurm's controller serves a whole site, and its documentation asks that it not be polled in a loop.
constexpr Seconds least_between_questions{0.5};
// A colon with no width after it keeps a field whole.
constexpr const char* listing_format = "--Format=JobID:|,State:|,TimeLeft:|,TimeLimit:|,PreemptTime:|,Name:|,Reason:";

/// [[DAYS-]HOURS:]MINUTES:SECONDS, or a word such as UNLIMITED.
std::optional<Seconds> parse_time(const std::string& text) {
  if (text.empty() || text.find_first_not_of("0123456789:-") != std::string::npos) return std::nullopt;
  const auto days_and_rest = split(text, '-');
  double seconds = 0;
  for (const std::string& part : split(days_and_rest.back(), ':'))
    seconds = (seconds * 60) + std::strtod(part.c_str(), nullptr);
  return Seconds(seconds + (days_and_rest.size() > 1 ? 86400 * std::strtod(text.c_str(), nullptr) : 0));
}

}  // namespace

Listing parse_listing(std::string_view text, const std::string& suffix) {
  Listing listing;
  for (const std::string& line : split(text, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() < 7 || !fields[5].ends_with(suffix)) continue;
    // A date in the user's own format, or a word such as N/A.
    const bool has_preempt_time = fields[4].find_first_of("0123456789") != std::string::npos;
    listing[fields[5]] = {.id = fields[0],
                          .state = fields[1],
                          .reason = valid_utf8(join({fields.begin() + 6, fields.end()}, "|")),
                          .time_left = parse_time(fields[2]),
                          .time_limit = parse_time(fields[3]),
                          .is_preempted = has_preempt_time};
  }
  return listing;
}

Task<std::shared_ptr<const Listing>> Queue::look() {
  for (const int64_t wanted = questions_ + 1; answers_ < wanted;) {
    if (!std::exchange(is_asking_, true)) loop_.spawn(ask());
    co_await answered_.wait();
  }
  co_return latest_;
}

Task<> Queue::ask() {
  co_await loop_.sleep(least_between_questions - (Clock::now() - answered_at_));
  ++questions_;
  std::vector<std::string> command{"squeue",      "--all", "--noheader", "--states=all", fmt("--user={}", ::getuid()),
                                   listing_format};
  std::shared_ptr<const Listing> listing;
  try {
    const ProgramOutput output = co_await children_.run(std::move(command), environment, command_timeout);
    if (output.status != 0) throw std::runtime_error(fmt("{} {}", describe_exit(output.status), trim(output.err)));
    listing = std::make_shared<Listing>(parse_listing(output.out, suffix_));
  } catch (const std::exception& error) {
    if (latest_ || answers_ == 0) log_line(fmt("squeue: {}", error.what()));
  }
  latest_ = listing;
  answers_ = questions_;
  answered_at_ = Clock::now();
  is_asking_ = false;
  answered_.notify();
}

Task<> Queue::cancel(std::string name) {
  const std::vector<std::string> command{"scancel", fmt("--user={}", ::getuid()), "--name=" + name};
  const auto deadline = Clock::now() + command_timeout;
  try {
    for (Seconds rest{1};; rest *= 2) {
      const ProgramOutput output = co_await children_.run(command, environment, command_timeout);
      if (output.status == 0 || output.err.find("already complet") != std::string::npos) co_return;
      if (Clock::now() + rest > deadline) throw std::runtime_error(std::string(trim(output.err)));
      co_await loop_.sleep(rest);
    }
  } catch (const std::exception& error) {
    log_line(fmt("Job {} could not be cancelled: {}", name, error.what()));
  }
}

}  // namespace engine::slurm
