#include <CLI/CLI.hpp>
#include <deque>

#include "cli/verb.hpp"
#include "client/output.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine::cli {
namespace {

void declare(CLI::App& command, const Option& option, std::vector<std::string>& values) {
  if (option.name == "--") {
    command.footer(option.help);
    return;
  }
  if (option.values == Option::none) {
    const std::string names = option.short_name.empty() ? option.name : option.short_name + "," + option.name;
    CLI::Option* flag = command.add_flag_callback(names, [&values] { values = {"true"}; }, option.help);
    if (option.help.empty()) flag->group("");
    return;
  }
  // Taken raw: the parser's own reading of a value would split "[1, 2]" into two.
  const auto keep = [&values](const CLI::results_t& typed) {
    values = typed;
    return true;
  };
  CLI::Option* added =
      command.add_option(option.name, keep, option.help)->type_name(option.placeholder)->required(option.required);
  if (option.values == Option::one) return;
  added->take_all();
  if (!option.name.starts_with('-')) added->expected(1, -1)->allow_extra_args();
}

int dispatch(std::vector<std::string> words) {
  CLI::App program("Runs deep-learning experiments on the devices you have, packed by their measured memory.",
                   "engine");
  program.set_version_flag("--version", "engine " ENGINE_VERSION);
  program.footer("Start with `engine run experiments/*.toml`. Every command takes --help and --json.");
  program.require_subcommand(0, 1);
  std::vector<Verb> verbs = all_verbs();
  std::vector<std::string> names;
  std::deque<Arguments> arguments;
  for (Verb& verb : verbs) {
    names.push_back(verb.name);
    verb.options.push_back({"--json", "Print one JSON value, and nothing else"});
    CLI::App* command = program.add_subcommand(verb.name, verb.summary)->footer("");
    Arguments& typed = arguments.emplace_back();
    for (const Option& option : verb.options) declare(*command, option, typed.given[option.name]);
    const auto dashes = std::ranges::find(words, "--");
    if (dashes == words.end() || words.front() != verb.name || !typed.given.contains("--")) continue;
    typed.given["--"].assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  if (!words.empty() && !words.front().starts_with('-') && std::ranges::count(names, words.front()) == 0) {
    throw UsageError(fmt("there is no command '{}'.{}", words.front(), suggest(words.front(), names)));
  }
  try {
    program.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    const bool has_verb = !words.front().starts_with('-');
    throw UsageError(fmt("{}. See `engine {}--help`.", error.what(), has_verb ? words.front() + " " : ""));
  }
  for (size_t index = 0; index < verbs.size(); ++index) {
    if (program.got_subcommand(verbs[index].name)) return verbs[index].action(arguments[index]);
  }
  std::fputs(program.help().c_str(), stderr);
  return bad_usage;
}

int report_error(const std::exception& error, int status, bool as_json) {
  print_error(error.what());
  if (as_json) print_json({{"error", {{"status", status}, {"message", error.what()}}}});
  return status;
}

}  // namespace
}  // namespace engine::cli

int main(int count, char** arguments) {
  using namespace engine::cli;
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const bool as_json = std::ranges::find(words, "--json") < std::ranges::find(words, "--");
  try {
    return dispatch(words);
  } catch (const engine::UsageError& error) {
    return report_error(error, bad_usage, as_json);
  } catch (const std::exception& error) {
    return report_error(error, failure, as_json);
  }
}
