#include <unistd.h>

#include "cli/submission/experiments.hpp"
#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "os/files.hpp"
#include "protocol/worker_messages.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int debug(const Arguments& arguments) {
  json::object request = read_experiments(arguments);
  request["job"] = true;
  wire::Job job;
  {
    Client client;
    client.on_event = show_check_notice;
    decode(parse_json(text_at(client.call("check", std::move(request)).at(0), "job")), job);
  }
  make_directories("runs");
  job.run_dir = fs::absolute("runs/debug-XXXXXX");
  if (::mkdtemp(job.run_dir.data()) == nullptr) throw_errno("cannot make a folder in runs");
  const fs::path job_file = fs::path(job.run_dir) / "job";
  write_atomically(fs::path(job.run_dir) / folder::lock, job.token);
  write_atomically(job_file, wire::to_frame(wire::ToWorker(job)));

  std::vector<std::string> words = arguments.all("COMMAND");
  words.insert(words.end(), {program_directory() / "engine-worker", "--job", job_file});
  print_line(fmt("Running in {}, on {}, without a reservation.", job.run_dir, job.devices.at(0).name), stderr);
  if (arguments.wants_json()) {
    print_json({{"dir", job.run_dir}, {"command", encode(words)}});
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  ::execvp(pointers.front(), pointers.data());
  throw_errno("cannot start " + words.front());
}

}  // namespace

Verb debug_verb() {
  auto options = experiment_options();
  options.front() = {"FILE", "An experiment file; of a sweep, the first point is run", Option::one, "", true};
  std::erase_if(options, [](const Option& option) { return option.name == "--"; });
  options.push_back({"COMMAND", "After --, what to run it under: gdb --args, or valgrind", Option::many});
  return {"debug", "Run one experiment in the foreground, in a single process that is neither scheduled nor recorded",
          options, debug};
}

}  // namespace engine::cli
