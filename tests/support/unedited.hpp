#pragma once

#include <set>

#include "support/python.hpp"

namespace engine::test {

/// A project that holds the scripts of tests/program/scripts/unedited and the examples, with the frameworks' Python on
/// its PATH. Those scripts wait at each gate that is closed.
class Project : public Sandbox {
 public:
  explicit Project(const std::string& config = "[[devices]]\nname = 'cpu'\nslots = 4\n") : Sandbox(config) {
    furnish(*this);
  }

  static void furnish(Sandbox& box) {
    box.environment["PATH"] = fs::path(frameworks_python(box)).parent_path().string() + ":" + box.environment["PATH"];
    box.environment["GATES"] = box.dir().parent_path() / "gates";
    fs::create_directories(box.environment["GATES"]);
    for (const char* folder : {"tests/program/scripts/unedited", "experiments/python"}) {
      for (const auto& file : fs::directory_iterator(source_directory() / folder)) {
        if (file.is_regular_file()) fs::copy(file, box.dir());
      }
    }
  }

  void close(const std::string& gate) const { write(gate_file(gate), ""); }
  void open(const std::string& gate) const { fs::remove(gate_file(gate)); }
  void once_at(const std::string& id, const std::string& gate) const {
    once_it_prints(*this, id, fmt("at gate {}.", gate));
  }

  /// `engine run OPTIONS -- COMMAND`, to its end.
  Json run_command(Words options, const std::string& command, int status = 0) const {
    options.insert(options.begin(), {"run", "--json", "--set", "resources.memory=2GiB"});
    options.emplace_back("--");
    for (const std::string& word : split(command, ' ')) options.push_back(word);
    const Outcome outcome = engine(options);
    if (outcome.status != status) FAIL(outcome.out << outcome.err);
    return outcome.json();
  }

  std::string start_command(Words options, const std::string& command) const {
    options.emplace_back("--detach");
    return run_command(options, command)["runs"].at(0).text();
  }

  /// Gives the command while the run waits at that gate, and opens it once the run has heard.
  Json tell_at(const std::string& id, const std::string& gate, const std::string& verb) const {
    once_at(id, gate);
    const auto times_asked = [&] { return count_in(file_of(id, "output.log"), "Asked to " + verb); };
    const size_t before = times_asked();
    Process command = start({verb, id, "--json"});
    eventually("the run has heard", [&] { return times_asked() > before; });
    // Between two fits, it does not wait for the script.
    if (!gate.starts_with("after")) open(gate);
    const Outcome outcome = command.wait();
    open(gate);
    return outcome.json().at(0);
  }

  Json pause_and_resume_at(const std::string& id, const std::string& gate) const {
    const Json paused = tell_at(id, gate, "pause");
    REQUIRE(paused["state"] == "paused");
    json({"resume", id});
    return paused;
  }

  /// With no engine, in a copy of the project.
  Process by_hand(const std::string& command) const {
    const fs::path copy = dir().parent_path() / ("by-hand-" + sha256(command).substr(0, 8));
    fs::create_directory(copy);
    for (const auto& file : fs::directory_iterator(dir())) {
      if (file.is_regular_file()) fs::copy(file, copy);
    }
    Environment own = environment;
    own.erase("GATES");
    own["PYTHONPATH"] = build_directory() / "lib" / "engine" / "python";
    return {split("/usr/bin/env " + command, ' '), own, copy};
  }

 private:
  fs::path gate_file(const std::string& gate) const { return fs::path(environment.at("GATES")) / gate; }
};

/// The different lines that gates.show has printed.
inline std::set<std::string> results_in(const std::string& output) {
  std::set<std::string> results;
  for (const std::string& line : split(output, '\n')) {
    if (line.starts_with("result ")) results.insert(line);
  }
  return results;
}

}  // namespace engine::test
