#pragma once

#include <functional>
#include <string>

#include "plugin/warm_interpreter.hpp"

namespace engine {

/// The plugin host. Loads `plugin_file` (if it is not empty) once, then forks a worker for each request on `socket`.
/// Reports each worker's exit once its descendants are gone too. Returns when the socket has closed and the last
/// worker has left. `work` runs in the child, is given its stream, and does not return.
void serve_forks(Fd socket, const std::string& plugin_file,
                 const std::function<void(int stream, WarmStart warm)>& work);

/// LLVM's OpenMP keeps a file in /dev/shm for each process, and removes it only in a destructor, which workers skip.
void remove_openmp_registration(int pid);

}  // namespace engine
