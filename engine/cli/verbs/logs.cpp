#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "client/output.hpp"
#include "os/files.hpp"
#include "run/error.hpp"
#include "run/folder.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

fs::path earlier_part(const fs::path& log) { return log.parent_path() / folder::earlier_log; }

Fd open_if_there(const fs::path& path) {
  Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_errno("cannot read " + path.string());
  return file;
}

struct stat status_of(const Fd& file) {
  struct stat status{};
  ::fstat(file.get(), &status);
  return status;
}

bool is_same_file(const Fd& one, const Fd& other) { return status_of(one).st_ino == status_of(other).st_ino; }

/// Prints what a log has gained. A terminal gets whole lines, with control characters spelt out; a pipe gets the
/// bytes.
class Tail {
 public:
  explicit Tail(fs::path path) : path_(std::move(path)), file_(open_if_there(earlier_part(path_))) {}

  void print_more(bool to_the_end) {
    // The worker may have moved the file aside, and begun another.
    Fd newest = open_if_there(path_);
    print_rest();
    if (newest && !is_same_file(newest, file_)) {
      file_ = std::move(newest);
      print_rest();
    }
    if (to_the_end) print(pending_.size());
  }

 private:
  void print_rest() {
    constexpr size_t longest_line = 65536;
    if (!file_) return;
    // Or emptied it, where it could not.
    if (::lseek(file_.get(), 0, SEEK_CUR) > status_of(file_).st_size) ::lseek(file_.get(), 0, SEEK_SET);
    while (read_some(file_.get(), pending_)) {
      print(pending_.find_last_of("\r\n") + 1);
      if (pending_.size() > longest_line) print(pending_.size());
    }
  }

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
    const std::string text = try_read_file(earlier_part(path)).value_or("") + try_read_file(path).value_or("");
    print_json({{"id", member(run, "id")}, {"file", path.string()}, {"text", text}});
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
