#include "cli/verb.hpp"
#include "client/client.hpp"
#include "client/describe.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

int import_folders(const Arguments& arguments) {
  const json::value result =
      Client().call("import", {{"folders", arguments.list("FOLDER")}, {"caller", this_caller()}});
  const json::array& refusals = result.at("refusals").as_array();
  for (const auto& refusal : refusals) print_error(text_of(refusal));
  if (arguments.wants_json()) {
    print_json(result);
    return refusals.empty() ? success : failure;
  }
  const auto say = [&](const char* key, const char* noun, const char* what) {
    if (const json::array& ids = result.at(key).as_array(); !ids.empty())
      print_line(fmt("{} {}: {}.", what, count_of(ids.size(), noun), cut_to_width(joined(ids), 100)));
  };
  say("runs", "run", "Imported");
  say("sweeps", "sweep", "Imported");
  for (const auto& pair : result.at("renumbered").as_array())
    print_line(fmt("  {} is {}", integer_at(pair, "id"), text_at(pair, "folder")));
  say("updated", "run", "Updated");
  say("unchanged", "run", "Already had, and left where they were,");
  return refusals.empty() ? success : failure;
}

}  // namespace

Verb import_verb() {
  return {"import",
          "Take in runs' folders from another machine or ENGINE_HOME, with their sweeps",
          {{"FOLDER", "A run's folder, or one that holds runs' folders. They are used where they are", Option::many, "",
            true}},
          import_folders};
}

}  // namespace engine::cli
