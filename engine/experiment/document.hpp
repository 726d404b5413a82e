#pragma once

#include <boost/describe/class.hpp>
#include <filesystem>
#include <map>
#include <string>

#include "text/json.hpp"

namespace engine {

/// Where a value was written.
struct Origin {
  std::string place;           ///< "mlp.toml:12", or "--set fit.epochs=3"
  std::string directory;       ///< where a relative path in it starts
  std::string typed;           ///< on the command line, the value as it was typed
  bool reads_as_text = false;  ///< where no plugin declares its type, `typed` is the value
};
BOOST_DESCRIBE_STRUCT(Origin, (), (place, directory, typed, reads_as_text))

/// An experiment as it was written, before any key is checked.
struct Document {
  std::string file;
  json::object tree;
  std::map<std::string, Origin> origins;  ///< by key path, with indices for arrays: "model.layers.1.units"

  json::value git;  ///< the commit of the repository that holds the file, and whether it is dirty

  /// Of a sweep's trial: a file that has gone since the submission does not make its point invalid.
  bool has_checked_paths = false;

  /// That of `path`, or of the nearest table around it that has one.
  Origin origin_of(std::string path) const;
  /// "mlp.toml:12: model.layers.1.units: `message`".
  std::string complaint(const std::string& path, const std::string& message) const;

  /// Sets a value by the key path that a user would type: an array's element goes by its name or its index, and a
  /// key may hold dots, as a script's "optim.lr" does. Gives the path with indices.
  std::string assign(const std::string& key, const json::value& value, const Origin& origin);
  /// The same for "KEY=VALUE". A value that is not TOML is a string.
  std::string assign(const std::string& assignment, const std::string& flag, const std::string& directory);
};
BOOST_DESCRIBE_STRUCT(Document, (), (file, tree, origins, git))

/// Reads one TOML file, or for "-", standard input.
Document read_document(const std::filesystem::path& file);
/// Reads an experiment, and the files that it extends.
Document read_experiment(const std::filesystem::path& file);

/// "a" and "b" make "a.b"; "" and "b" make "b".
std::string child_path(const std::string& path, std::string_view key);
/// The value at a path with indices, or null.
const json::value& value_at(const json::object& tree, const std::string& path);

/// What an array's element goes by: its `name`, or else its plugin's.
std::string element_name(const json::value& element);

/// "KEY=VALUE", split, with the value read as TOML or else as a string.
std::pair<std::string, json::value> parse_assignment(const std::string& assignment);

}  // namespace engine
