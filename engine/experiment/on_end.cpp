#include "experiment/on_end.hpp"

#include "experiment/key_checker.hpp"

namespace engine {

void anchor_on_end(Document& document) {
  if (!member(document.tree, "on_end").is_array()) return;
  bool is_program = true;
  for (json::value& word : document.tree.at("on_end").get_array()) {
    const std::string text = text_of(word);
    const std::string path = absolute_path(text, document.origin_of("on_end").directory);
    const bool may_be_code = std::exchange(is_program, false) || text.ends_with(".py") || text.ends_with(".sh");
    if (std::error_code absent; may_be_code && std::filesystem::is_regular_file(path, absent)) word = path;
  }
}

}  // namespace engine
