#pragma once

#include "support/experiments.hpp"

namespace engine::test {

/// A Python that needs only its standard library.
inline std::string plain_python() {
  const std::string chosen = variable(current_environment(), "ENGINE_TEST_PYTHON");
  return chosen.empty() ? "python3" : chosen;
}

/// One that has NumPy, PyTorch and Keras. Without it, the test is skipped.
inline std::string frameworks_python(Sandbox& box) {
  const std::string python = variable(box.environment, "ENGINE_TEST_FRAMEWORKS_PYTHON");
  if (python.empty()) SKIP("ENGINE_TEST_FRAMEWORKS_PYTHON does not name a Python that has Keras and PyTorch");
  box.environment.emplace("KERAS_BACKEND", "torch");
  box.environment["KERAS_HOME"] = box.dir() / "keras-home";
  box.environment["PYTHONDONTWRITEBYTECODE"] = "1";
  box.environment["OMP_NUM_THREADS"] = "1";
  box.environment["HF_HOME"] = box.dir().parent_path() / "hf-home";
  for (const char* name : {"HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"}) box.environment[name] = "1";
  box.environment["GLOO_SOCKET_IFNAME"] = "lo";
  return python;
}

/// Writes the script, and gives an experiment that runs it. Ends inside [model].
inline std::string script(const Sandbox& box, const std::string& source, const std::string& python = plain_python()) {
  return fmt("[model]\nplugin = 'command'\ncommand = ['{}', '{}']\n", python, box.write("train.py", source));
}

/// Runs a script in the sandbox with no engine, as if the client had been installed with pip.
inline Outcome run_alone(const Sandbox& box, const std::string& python, const fs::path& file) {
  Environment environment = box.environment;
  environment["PYTHONPATH"] = build_directory() / "lib" / "engine" / "python";
  return Process({"/usr/bin/env", python, file}, environment, box.dir()).wait();
}

inline void once_it_prints(const Sandbox& box, const std::string& id, const std::string& text) {
  eventually(fmt("run {} prints {}", id, text), [&] {
    const Json run = box.show(id);
    const std::string log = try_read_file(folder_of(run) / "output.log").value_or("");
    if (contains(log, text)) return true;
    if (run["state"] != "queued" && run["state"] != "running") FAIL("it ended first: " << run << log);
    return false;
  });
}

}  // namespace engine::test
