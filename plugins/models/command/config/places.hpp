#pragma once

#include <map>
#include <string>
#include <string_view>

// Where the values are in a configuration file, so that one can be replaced and all else left as it was typed.
namespace command {

struct Place {
  size_t begin = 0;
  size_t end = 0;
  std::string before;  ///< what goes with a new value, to stand there
  std::string after;
};

/// By dotted key, with a list's items by their index. Both throw if the text is not valid.
using Places = std::map<std::string, Place>;
/// JSON is YAML too.
Places places_in_yaml(std::string_view text);
Places places_in_toml(std::string_view text);

}  // namespace command
