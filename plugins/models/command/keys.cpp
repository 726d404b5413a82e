#include "keys.hpp"

#include "invocation.hpp"

namespace command {
namespace {

using namespace engine_sdk;

/// Any key, of which those that hold a number can change during the run.
Param optimizer_section() {
  return param::map(
      "optimizer", "Free-form, for the program to read. Its numbers are live",
      param::one_of("", "",
                    {param::string("", ""), param::boolean("", ""), param::array("", "", param::any("", "")),
                     param::map("", "", param::any("", "")), param::any("", "").live()}));
}

}  // namespace

Params declared_sections() {
  return {
      param::table(
          "model", "",
          {
              param::array("command", "The program and its arguments; {run.dir} and {dotted.key} are filled in",
                           param::string("", ""))
                  .required(),
              param::path("cwd", "Where it runs").or_else("'.'").must_exist(),
              param::map("args", "More arguments, by name; a nested table gives dotted names", param::any("", "")),
              param::choice("arg_style", "How args are written", {"--name value", "--name=value", "name=value"})
                  .or_else("'--name value'"),
              param::map("env", "More environment variables", param::any("", "")),
              param::path("config_file",
                          "A YAML, JSON or TOML file of the project, whose copy in each run gets the values of config")
                  .must_exist(),
              param::map("config", "Values for config_file, by their dotted keys", param::any("", "")),
              param::boolean("attach", "Join the frameworks and trackers that a Python script imports; by default true")
                  .memory_neutral(),
              param::boolean("warm",
                             "Fork a Python script from an interpreter that has its libraries loaded; by default true")
                  .memory_neutral(),
              param::map("metric_patterns", "For each metric, a regular expression that finds it in the output",
                         param::string("", ""))
                  .memory_neutral(),
              param::array("resume_args",
                           "For a program that keeps its own checkpoint: more arguments, from its second start on",
                           param::string("", ""))
                  .memory_neutral(),
              param::array("shared", "Paths, from cwd, that every run reads and writes in the project itself",
                           param::string("", ""))
                  .memory_neutral(),
              param::boolean("in_place", "Run in the project itself, on its files as they then are").memory_neutral(),
              param::duration("exit_timeout", "How long a program that is stopped has to save and exit; by default 5m")
                  .memory_neutral(),
          }),
      param::map("data", "Free-form, for the program to read", param::any("", "")),
      optimizer_section(),
      param::table("fit", "", {param::integer("epochs", "").or_else(std::to_string(unlimited_epochs))}),
  };
}

}  // namespace command
