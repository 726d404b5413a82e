#include <fcntl.h>
#include <unistd.h>

#include "cli/client.hpp"
#include "cli/describe.hpp"
#include "cli/output.hpp"
#include "cli/verb.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

/// Prints what a file has gained. A terminal gets whole lines, with control characters spelt out; a pipe gets the
/// bytes.
class Tail {
 public:
  explicit Tail(fs::path path) : path_(std::move(path)) {}

  void print_more(bool to_the_end) {
    if (!file_ && fs::exists(path_)) file_ = open_file(path_, O_RDONLY);
    while (file_ && read_some(file_.get(), pending_)) print(pending_.find_last_of("\r\n") + 1);
    if (to_the_end) print(pending_.size());
  }

 private:
  void print(size_t count) {
    std::string text = pending_.substr(0, count);
    pending_.erase(0, count);
    if (::isatty(STDOUT_FILENO) != 0) {
      // A bare return only redraws its own line, as progress bars do.
      auto parts = split(text, '\r');
      for (auto& part : parts) part = printable(part, true);
      text = join(parts, "\r");
    }
    write_all(STDOUT_FILENO, text, "standard output");
  }

  fs::path path_;
  Fd file_;
  std::string pending_;
};

int logs(const Arguments& arguments) {
  Client client;
  const json::value run = client.call("show", {{"targets", arguments.list("RUN")}});
  if (member(run, "id").is_string()) throw UsageError("a sweep has no log of its own. `engine show` lists its trials.");
  if (text_at(run, "dir").empty()) throw std::runtime_error("it was never started: " + text_at(run, "message"));
  const fs::path path = fs::path(text_at(run, "dir")) / folder::log;
  if (!fs::exists(path.parent_path()))
    throw std::runtime_error(fmt("its folder {} has been deleted.", path.parent_path().string()));
  Tail tail(path);
  if (arguments.has("--follow")) {
    const int64_t waiting = client.send("wait", {{"targets", json::array{dump_json(member(run, "id"))}}});
    while (!client.result(waiting, Seconds(0.1))) {
      if (!arguments.wants_json()) tail.print_more(false);
    }
  }
  if (arguments.wants_json()) {
    print_json({{"id", member(run, "id")}, {"file", path.string()}, {"text", try_read_file(path).value_or("")}});
  } else {
    tail.print_more(true);
  }
  return success;
}

}  // namespace

Verb logs_verb() {
  return {"logs",
          "Print what a run has printed",
          {one_run(), {.name = "--follow", .help = "Keep printing until it ends", .short_name = "-f"}},
          logs};
}

}  // namespace engine::cli
