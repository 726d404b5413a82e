#include "support/sandbox.hpp"

#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "os/socket.hpp"

namespace engine::test {
namespace {

std::string contents(const Fd& file) { return read_file(fmt("/proc/self/fd/{}", file.get())); }

}  // namespace

std::vector<Json> Json::items() const {
  std::vector<Json> items;
  for (const auto& item : value_.as_array()) items.emplace_back(item);
  return items;
}

Json Json::pluck(const char* key) const {
  json::array values;
  for (const auto& item : value_.as_array()) values.push_back(member(item, key));
  return Json(values);
}

std::ostream& operator<<(std::ostream& out, const Json& value) { return out << value.text(); }

Process::Process(const Words& arguments, const Environment& environment, const fs::path& directory, int terminal)
    : out_(nameless_file(fs::temp_directory_path())),
      err_(nameless_file(fs::temp_directory_path())),
      pid_(spawn({arguments, environment, directory, {-1, terminal >= 0 ? terminal : out_.get(), err_.get()}})) {}

Process::~Process() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const { ::kill(pid_, number); }
std::string Process::output_so_far() const { return contents(out_); }

Outcome Process::wait() {
  int status = 0;
  ::waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), contents(out_), contents(err_)};
}

Sandbox::Sandbox(const std::string& config) : environment(current_environment()) {
  std::string name = fs::temp_directory_path() / "engine-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot make a sandbox");
  root_ = fs::canonical(name);
  project_ = root_ / "my project";
  fs::create_directories(project_);
  write(home() / "config.toml", config);
  environment["ENGINE_HOME"] = home();
  environment["ENGINE_SHARED_DIR"] = root_ / "shared";
  // A script works in a folder of its own, and a test signals to it through this one.
  environment["PROJECT"] = project_;
  // ENGINE_TEST_PLUGINS puts another build of the models in front of this one's.
  environment["ENGINE_PLUGIN_PATH"] =
      variable(environment, "ENGINE_TEST_PLUGINS") + ":" + (build_directory() / "tests" / "plugins").string();
  environment["CUDA_VISIBLE_DEVICES"] = "";
  // No test may reach a publisher: this is not an address that can be fetched.
  environment["ENGINE_DATA_MIRROR"] = "none://";
}

Sandbox::~Sandbox() {
  try {
    engine({"shutdown", "--force"});
    if (const std::string log = try_read_file(home() / "supervisor.log").value_or(""); contains(log, "Z error"))
      FAIL_CHECK(log);
    fs::remove_all(root_);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
}

std::string Sandbox::write(const std::string& name, std::string_view bytes) const {
  fs::create_directories((project_ / name).parent_path());
  write_atomically(project_ / name, bytes);
  return name;
}

Process Sandbox::start(Words words, int terminal) const {
  words.insert(words.begin(), build_directory() / "bin" / "engine");
  words.insert(words.begin(), runs_through.begin(), runs_through.end());
  return {words, environment, project_, terminal};
}

Json Sandbox::json(Words words, int status) const {
  words.emplace_back("--json");
  const Outcome outcome = engine(words);
  if (outcome.status != status)
    FAIL("engine " << join(words, " ") << " ended with " << outcome.status << ", not " << status << "\n"
                   << outcome.err << outcome.out);
  return outcome.json();
}

Json Sandbox::run(const std::string& toml, const Words& more, int status) {
  Words words{"run", write(fmt("experiment{}.toml", ++files_written_), toml)};
  words.insert(words.end(), more.begin(), more.end());
  return json(words, status).at(0);
}

std::string Sandbox::submit(const std::string& toml, const Words& more) {
  Words words{"run", "--detach", write(fmt("experiment{}.toml", ++files_written_), toml)};
  words.insert(words.end(), more.begin(), more.end());
  const Json submitted = json(words);
  return submitted[submitted["runs"].size() > 0 ? "runs" : "sweeps"].at(0).text();
}

Json Sandbox::once_at_step(const std::string& id, int64_t step) const {
  Json run;
  eventually(fmt("run {} is at step {}", id, step), [&] {
    run = show(id);
    if (run["state"] != "queued" && run["state"] != "running") FAIL("it ended first: " << run);
    const bool has_worker = !run["pid"].is_null() || !run["slurm"].is_null();
    return run["state"] == "running" && has_worker && run["step"].integer() >= step;
  });
  return run;
}

Json Sandbox::once(const std::string& id, const char* key, const std::string& value) const {
  Json run;
  eventually(fmt("the {} of run {} is {}", key, id, value), [&] { return (run = show(id))[key].text() == value; });
  return run;
}

std::string Sandbox::file_of(const std::string& id, const std::string& name) const {
  return read_file(fs::path(show(id)["dir"].text()) / name);
}

int Sandbox::supervisor_pid() const {
  const Fd socket = connect_to(home() / "control.sock");
  std::string hello;
  return socket && read_some(socket.get(), hello) ? member(parse_json(hello), "pid").to_number<int>() : 0;
}

void eventually(const std::string& what, const std::function<bool()>& condition) {
  const auto deadline = Clock::now() + std::chrono::seconds(90);
  while (!condition()) {
    if (Clock::now() > deadline) FAIL("gave up waiting until " << what);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

size_t count_in(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

bool is_alive(int64_t pid) { return !process_birth(static_cast<int>(pid)).empty(); }

int most_at_once(const Json& runs) {
  int most = 0;
  for (const Json& run : runs.items()) {
    const double moment = run["started_at"].number();
    const auto spans_it = [&](const Json& other) {
      return other["started_at"].number() <= moment && moment < other["ended_at"].number();
    };
    most = std::max(most, static_cast<int>(std::ranges::count_if(runs.items(), spans_it)));
  }
  return most;
}

Words events_of(const Json& run, const char* kind) {
  Words messages;
  for (const Json& event : run["events"].items()) {
    if (event["kind"] == kind) messages.push_back(event["message"].text());
  }
  return messages;
}

Json timeless(const Json& epochs) {
  json::array rows = epochs.raw().as_array();
  for (auto& row : rows) row.as_object().erase("seconds");
  return Json(rows);
}

fs::path build_directory() { return program_directory().parent_path(); }
fs::path source_directory() { return std::string(trim(read_file(build_directory() / "tests" / "source-directory"))); }

}  // namespace engine::test
