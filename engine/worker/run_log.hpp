#pragma once

#include <string>

#include "os/fd.hpp"

// The worker's standard output and error. They are the file itself, and not a pipe to it, so that a plugin's last
// lines are there however it dies.
namespace engine::run_log {

/// Sends them to `path`, and starts a thread that moves the file aside whenever it has grown too long.
void open(const fs::path& path);
/// A line of the engine's own. It never throws.
void write_line(const std::string& line);
/// Why the log cannot be written, the first time that this is known; otherwise "".
std::string take_problem();
/// Leaves the files whole and within their bounds, for the process to end.
void close();

}  // namespace engine::run_log
