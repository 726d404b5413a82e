#include "cli/verb.hpp"
#include "client/output.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

// Runs complete by id, which is safe to put on a command line whatever a run is called.
constexpr std::string_view script = R"bash(_engine() {
  local word=${COMP_WORDS[COMP_CWORD]} flags= runs=
  if [ "$COMP_CWORD" = 1 ]; then
    COMPREPLY=($(compgen -W "@VERBS@" -- "$word"))
    return
  fi
  case ${COMP_WORDS[1]} in
@CASES@  esac
  COMPREPLY=()
  if [[ $word == -* ]]; then
    COMPREPLY=($(compgen -W "$flags --json --help" -- "$word"))
  elif [ -n "$runs" ]; then
    runs=$("${COMP_WORDS[0]}" ls --json 2>/dev/null | sed -nE 's/^    "(id|sweep)": "?(s?[0-9]+)"?,$/\2/p' | sort -u)
    COMPREPLY=($(compgen -W "$runs" -- "$word"))
  fi
}
complete -o default -F _engine engine)bash";

int completion(const Arguments& arguments) {
  const std::string shell = arguments.one("SHELL");
  if (shell != "bash" && shell != "zsh")
    throw UsageError("expected `engine completion bash` or `engine completion zsh`.");
  std::vector<std::string> names;
  std::string cases;
  for (const Verb& verb : all_verbs()) {
    names.push_back(verb.name);
    std::vector<std::string> flags;
    for (const Option& option : verb.options) {
      if (option.name.starts_with('-') && !option.help.empty()) flags.push_back(option.name);
    }
    const bool takes_runs = std::ranges::count(verb.options, "RUN", &Option::name) > 0;
    cases += fmt("    {}) flags='{}'{} ;;\n", verb.name, join(flags, " "), takes_runs ? " runs=yes" : "");
  }
  std::string text = replace_all(replace_all(std::string(script), "@VERBS@", join(names, " ")), "@CASES@", cases);
  if (shell == "zsh") text.insert(0, "autoload -U +X bashcompinit && bashcompinit\n");
  if (arguments.wants_json()) {
    print_json({{"script", text}});
  } else {
    print_line(text);
  }
  return success;
}

}  // namespace

Verb completion_verb() {
  return {"completion",
          "Print the completion script for a shell: source <(engine completion bash)",
          {{"SHELL", "bash or zsh", Option::one, "", true}},
          completion};
}

}  // namespace engine::cli
