#pragma once

#include <catch2/catch_test_macros.hpp>
#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "os/files.hpp"
#include "os/process.hpp"
#include "run/units.hpp"
#include "text/format.hpp"
#include "text/json.hpp"

namespace engine::test {

using Words = std::vector<std::string>;

/// A JSON value that is short to pick apart, and that a failed check prints.
class Json {
 public:
  explicit Json(json::value value = {}) : value_(std::move(value)) {}

  Json operator[](const char* key) const { return Json(member(value_, key)); }
  Json at(size_t index) const { return Json(value_.at(index)); }
  size_t size() const { return value_.is_object() ? value_.get_object().size() : value_.as_array().size(); }
  std::vector<Json> items() const;
  /// That key of each element.
  Json pluck(const char* key) const;

  bool is_null() const { return value_.is_null(); }
  int64_t integer() const { return value_.to_number<int64_t>(); }
  double number() const { return value_.to_number<double>(); }
  std::string text() const { return value_.is_string() ? text_of(value_) : dump_json(value_); }
  const json::value& raw() const { return value_; }

  bool operator==(const Json& other) const { return value_ == other.value_; }
  /// A string as it is, and anything else as compact JSON.
  bool operator==(const char* expected) const { return text() == expected; }
  bool operator==(double expected) const { return value_.is_number() && number() == expected; }
  bool operator==(int expected) const { return *this == static_cast<double>(expected); }

 private:
  json::value value_;
};
std::ostream& operator<<(std::ostream& out, const Json& value);

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  Json json() const { return Json(parse_json(out)); }
};

/// A program that is running. It is killed if it is not waited for.
class Process {
 public:
  Process(const Words& arguments, const Environment& environment, const fs::path& directory, int terminal = -1);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  std::string output_so_far() const;
  Outcome wait();

 private:
  Fd out_;
  Fd err_;
  int pid_;
};

/// An empty project folder with an ENGINE_HOME of its own, in which the real program is run.
class Sandbox {
 public:
  explicit Sandbox(const std::string& config = "[[devices]]\nname = 'cpu'\nslots = 4\n");
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  const fs::path& dir() const { return project_; }
  fs::path home() const { return root_ / "home"; }
  /// Gives `name` back.
  std::string write(const std::string& name, std::string_view bytes) const;

  Process start(Words words, int terminal = -1) const;
  Outcome engine(const Words& words) const { return start(words).wait(); }
  /// Adds --json, and requires that it ends with `status`.
  Json json(Words words, int status = 0) const;

  /// Runs one experiment to its end, and gives the run.
  Json run(const std::string& toml, const Words& more = {}, int status = 0);
  /// Submits one, and gives its id.
  std::string submit(const std::string& toml, const Words& more = {});

  Json show(const std::string& id) const { return json({"show", id}); }
  Json wait(const std::string& id, int status = 0) const { return json({"wait", id}, status).at(0); }
  /// Gives the run once it has taken that many steps in its present attempt's count.
  Json once_at_step(const std::string& id, int64_t step = 1) const;
  Json once(const std::string& id, const char* key, const std::string& value) const;
  std::string file_of(const std::string& id, const std::string& name) const;
  int supervisor_pid() const;

  Environment environment;
  Words runs_through;  ///< a command that the program is given to

 private:
  fs::path root_;
  fs::path project_;
  int files_written_ = 0;
};

/// Fails the test if `condition` does not come true within a minute or two.
void eventually(const std::string& what, const std::function<bool()>& condition);

bool contains(std::string_view text, std::string_view part);
size_t count_in(std::string_view text, std::string_view part);
bool is_alive(int64_t pid);
/// The most runs whose times overlap.
int most_at_once(const Json& runs);
/// The messages of a run's events of one kind.
Words events_of(const Json& run, const char* kind);
/// A run's `metrics`, without the times.
Json timeless(const Json& epochs);

/// Beside the tests' own programs, so that a copy of the build can be tested elsewhere.
fs::path build_directory();
fs::path source_directory();

}  // namespace engine::test
