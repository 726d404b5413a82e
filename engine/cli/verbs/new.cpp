#include "cli/verb.hpp"
#include "client/output.hpp"
#include "os/files.hpp"
#include "os/process.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

constexpr std::string_view placeholder = "my_plugin";

/// It becomes a folder, a CMake target and a string in C++.
void check_name(const std::string& name) {
  const bool is_plain = !name.empty() && std::ranges::all_of(name, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  });
  if (!is_plain || std::isalpha(static_cast<unsigned char>(name.front())) == 0) {
    throw UsageError(fmt("'{}' cannot be a plugin's name. Use a letter, then letters, digits and underscores.", name));
  }
  if (name == "all" || name == "clean" || name == "help" || name == "install" || name == "test" || name == "package" ||
      name == "engine_torch") {
    throw UsageError(fmt("CMake keeps the name '{}' for itself. Try my_{}.", name, name));
  }
}

int make_project(const Arguments& arguments) {
  const std::string kind = arguments.one("KIND");
  const std::string name = arguments.one("NAME");
  if (kind != "model" && kind != "callback")
    throw UsageError("expected `engine new model NAME` or `engine new callback NAME`.");
  check_name(name);
  const fs::path prefix = program_directory().parent_path();
  const fs::directory_iterator templates(prefix / "share" / "engine" / "sdk" / "templates" / kind);
  if (fs::exists(name)) throw UsageError(fmt("{} is there already. Choose another name, or move it away.", name));
  make_directories(name);
  for (const auto& file : templates) {
    write_atomically(fs::path(name) / replace_all(file.path().filename(), placeholder, name),
                     replace_all(read_file(file.path()), placeholder, name));
  }

  const std::vector<std::string> commands{
      fmt("cmake -S {0} -B {0}/build -Dengine_ROOT={1}", name, shell_quoted(prefix.string())),
      fmt("cmake --build {}/build --parallel 2", name), fmt("engine run {}/experiment.toml", name)};
  if (arguments.wants_json()) {
    print_json({{"dir", fs::absolute(name).string()}, {"commands", encode(commands)}});
  } else {
    print_line(fmt("Wrote {0}/{0}.cpp, with its CMakeLists.txt and experiment.toml. To build and run it:\n\n  {1}",
                   name, join(commands, "\n  ")));
  }
  return success;
}

}  // namespace

Verb new_verb() {
  return {"new",
          "Write a small plugin project that builds and runs as it is",
          {{"KIND", "model or callback", Option::one, "", true},
           {"NAME", "Of the plugin, and of its new folder", Option::one, "", true}},
          make_project};
}

}  // namespace engine::cli
