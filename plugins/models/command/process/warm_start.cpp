#include "warm_start.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <engine_sdk/directions.hpp>
#include <filesystem>
#include <fstream>

#include "../program_services.hpp"

namespace command {
namespace {

using engine_sdk::Host;
namespace fs = std::filesystem;

constexpr timeval patience{30, 0};

bool is_python(const std::string& program) {
  const std::string name = fs::path(program).filename();
  return name.starts_with("python") && name.find_first_not_of("0123456789.", 6) == std::string::npos;
}

/// How many of the words after the program are the interpreter's own.
size_t count_flags(const std::vector<std::string>& words) {
  static constexpr std::array flags{"-u", "-B", "-O", "-OO", "-s", "-P"};
  size_t count = 0;
  while (count + 1 < words.size() && std::ranges::count(flags, words[count + 1]) > 0) ++count;
  return count;
}

/// "" if there is no obstacle.
std::string obstacle(Host host, const Launch& launch) {
  if (const auto warm = host.experiment()["model"]["warm"]; warm.exists() && !warm.boolean())
    return "model.warm is false";
  const size_t first = count_flags(launch.arguments) + 1;
  const size_t rest = launch.arguments.size() - first;
  const bool names_script =
      (rest > 0 && launch.arguments[first].ends_with(".py")) || (rest > 1 && launch.arguments[first] == "-m");
  if (!is_python(launch.program) || !names_script) return "its command is not `python SCRIPT` or `python -m MODULE`";
  if (std::ifstream(launch.program).get() == '#') return launch.program + " is a wrapper, and not Python itself";
  return "";
}

/// A virtual environment in the project is reached through a link, which lasts only as long as the run.
std::string lasting_program(Host host, const Launch& launch) {
  const fs::path program = launch.program;
  return launch.program.starts_with(host.run().dir) ? fs::canonical(program.parent_path()) / program.filename()
                                                    : program;
}

std::vector<std::string> entries_of(const Launch& launch) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : launch.environment) entries.emplace_back(name).append("=").append(value);
  return entries;
}

void warm_up(Host host, const Launch& launch) {
  const auto script = launch.arguments.begin() + 1 + static_cast<ptrdiff_t>(count_flags(launch.arguments));
  std::vector<std::string> words{lasting_program(host, launch)};
  words.insert(words.end(), launch.arguments.begin() + 1, script);
  words.insert(words.end(), {"-c", "__import__('engine_warm').main()"});
  words.insert(words.end(), script, script + (*script == "-m" ? 2 : 1));
  std::vector<std::string> entries = entries_of(launch);
  entries.emplace_back("ENGINE_WARM=1");
  program_services(host).warm_up(host.get(), engine_sdk::c_strings(words).data(), engine_sdk::c_strings(entries).data(),
                                 launch.directory.c_str());
}

std::string ask_spare(int socket, Host host, const Launch& launch, const std::string& output_path) {
  const mode_t umask = ::umask(0077);
  ::umask(umask);
  std::string message;
  for (const auto& words :
       {std::vector{launch.directory, output_path, std::to_string(umask), lasting_program(host, launch),
                    std::to_string(count_flags(launch.arguments)), std::to_string(launch.arguments.size())},
        launch.arguments, entries_of(launch)}) {
    for (const std::string& word : words) message += word + '\0';
  }
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::setsockopt(socket, SOL_SOCKET, option, &patience, sizeof patience);
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    rest.remove_prefix(sent > 0 ? static_cast<size_t>(sent) : rest.size());
  }
  ::shutdown(socket, SHUT_WR);
  std::array<char, 2048> answer{};
  const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket, answer.data(), answer.size(), 0));
  return size > 0 ? std::string(answer.data(), static_cast<size_t>(size)) : "-the warm interpreter did not answer";
}

}  // namespace

pid_t start_warm(Host host, const Launch& launch, const std::string& output_path) {
  const engine_program_services& engine = program_services(host);
  std::string why = obstacle(host, launch);
  int32_t spare = 0;
  const char* why_no_spare = "";
  const int socket = engine.take_spare(host.get(), &spare, &why_no_spare);
  if (!why.empty()) {
    engine.warm_up(host.get(), nullptr, nullptr, nullptr);
  } else if (socket < 0) {
    why = why_no_spare;
    warm_up(host, launch);
  } else if (const std::string answer = ask_spare(socket, host, launch, output_path); answer.starts_with('-')) {
    why = answer.substr(1);
  } else {
    ::close(socket);
    engine.started(host.get(), ("warm, " + answer.substr(1)).c_str());
    return spare;
  }
  if (socket >= 0) {
    ::close(socket);
    ::kill(spare, SIGKILL);
    ::waitpid(spare, nullptr, 0);
  }
  engine.started(host.get(), ("afresh, as " + why).c_str());
  return 0;
}

}  // namespace command
