#include <stdexcept>
#include <vector>

#include "places.hpp"
#include "toml_parser.hpp"

namespace command {
namespace {

class TomlWalk {
 public:
  explicit TomlWalk(std::string_view text) : text_(text) {
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '\n') line_starts_.push_back(at + 1);
    }
  }

  void visit(const toml::node& node, const std::string& key) {
    const std::string prefix = key.empty() ? "" : key + ".";
    if (const auto* table = node.as_table()) {
      for (const auto& [name, value] : *table) visit(value, prefix + std::string(name.str()));
      return;
    }
    if (const auto* array = node.as_array()) {
      for (size_t index = 0; index < array->size(); ++index) visit(array->at(index), prefix + std::to_string(index));
      if (array->is_array_of_tables()) return;
    }
    places[key] = {offset(node.source().begin), offset(node.source().end)};
  }

  Places places;

 private:
  /// TOML++ counts characters, from 1.
  size_t offset(const toml::source_position& position) const {
    size_t at = line_starts_.at(position.line - 1);
    for (size_t column = 1; column < position.column && at < text_.size(); ++column) {
      ++at;
      while (at < text_.size() && (static_cast<unsigned char>(text_[at]) & 0xC0U) == 0x80) ++at;
    }
    return at;
  }

  std::string_view text_;
  std::vector<size_t> line_starts_{0};
};

}  // namespace

Places places_in_toml(std::string_view text) {
  try {
    TomlWalk walk(text);
    walk.visit(toml::parse(text), "");
    return std::move(walk.places);
  } catch (const toml::parse_error& error) {
    throw std::runtime_error("line " + std::to_string(error.source().begin.line) + ": " +
                             std::string(error.description()));
  }
}

}  // namespace command
