#pragma once

#include <boost/describe.hpp>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace engine {

/// In the order of the ABI's ENGINE_TYPE_ constants.
enum class KeyType {
  boolean = 1,
  integer,
  number,
  string,
  path,
  size,
  duration,
  array,
  table,
  map,
  variant,
  one_of,
  any
};
BOOST_DESCRIBE_ENUM(KeyType, boolean, integer, number, string, path, size, duration, array, table, map, variant, one_of,
                    any)

/// A declared key: the ABI's engine_param, in a form that can leave the plugin's process.
struct Key {
  std::string name;
  KeyType type = KeyType::any;
  std::string help;
  std::string default_value;
  std::string range;
  std::vector<std::string> choices;
  std::vector<Key> children;
  bool required = false;
  bool live = false;
  bool memory_neutral = false;
  bool must_exist = false;
};
BOOST_DESCRIBE_STRUCT(Key, (),
                      (name, type, help, default_value, range, choices, children, required, live, memory_neutral,
                       must_exist))

enum class PluginKind { model, callback };
BOOST_DESCRIBE_ENUM(PluginKind, model, callback)

struct Abilities {
  bool uses_data = false;
  bool uses_cuda = false;
  bool replicates = false;
  bool saves = false;
  bool counts_memory = false;
  bool resumes_exactly = true;
};
BOOST_DESCRIBE_STRUCT(Abilities, (), (uses_data, uses_cuda, replicates, saves, counts_memory, resumes_exactly))

/// "min" or "max", for each metric whose plugin declares it.
using Directions = std::map<std::string, std::string>;

struct PluginDescription {
  std::string name;
  PluginKind kind = PluginKind::model;
  std::string summary;
  std::string runtime;
  Abilities abilities;
  std::vector<Key> keys;
  bool starts_threads = false;  ///< as it loads, which the ABI forbids
  Directions directions;
};
BOOST_DESCRIBE_STRUCT(PluginDescription, (),
                      (name, kind, summary, runtime, abilities, keys, starts_threads, directions))

/// What a model that stands in for another program has said about it. abi.h has the meanings.
struct ProgramDescription {
  std::vector<std::string> command;
  std::optional<std::vector<std::string>> watched;
  std::optional<std::vector<std::string>> receives;
  bool resumes_itself = false;
  bool was_killed = false;
};
BOOST_DESCRIBE_STRUCT(ProgramDescription, (), (command, watched, receives, resumes_itself, was_killed))

/// What has been joined in a script, and what its run can do besides being stopped.
struct Attachment {
  std::string what;  ///< "Keras 3.15"
  bool resumes = false;
  bool resumes_exactly = false;
  bool keeps_weights = false;
  bool takes_rate = false;
  bool finishes_early = false;
};
BOOST_DESCRIBE_STRUCT(Attachment, (), (what, resumes, resumes_exactly, keeps_weights, takes_rate, finishes_early))

inline constexpr const char* how_to_get_libtorch =
    "In the engine's source, `./dev install PREFIX` installs it with libtorch, and `./dev package` makes that a conda "
    "package.";

/// One build of a plugin. The engine keeps a copy under its hash, so rebuilding the original harms no run.
struct PluginBuild {
  std::string hash;
  std::string origin;        ///< the file that it was copied from
  std::string library_path;  ///< where that file's $ORIGIN pointed
};
BOOST_DESCRIBE_STRUCT(PluginBuild, (), (hash, origin, library_path))

}  // namespace engine
