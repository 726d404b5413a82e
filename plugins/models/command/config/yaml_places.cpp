#include <yaml.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

#include "places.hpp"

namespace command {
namespace {

constexpr size_t deepest = 64;

class YamlWalk {
 public:
  explicit YamlWalk(std::string_view text) : text_(text) {
    // libyaml counts characters.
    for (size_t at = 0; at < text.size(); ++at) {
      if ((static_cast<unsigned char>(text[at]) & 0xC0U) != 0x80) offsets_.push_back(at);
    }
    offsets_.push_back(text.size());
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  YamlWalk(const YamlWalk&) = delete;
  YamlWalk& operator=(const YamlWalk&) = delete;
  ~YamlWalk() { yaml_parser_delete(&parser_); }

  Places walk() && {
    for (Event event = next(); event.type != YAML_STREAM_END_EVENT; event = next()) {
      if (event.type == YAML_MAPPING_START_EVENT || event.type == YAML_SEQUENCE_START_EVENT) visit(event, "", 0);
    }
    return std::move(places_);
  }

 private:
  struct Event {
    yaml_event_type_t type = YAML_NO_EVENT;
    size_t begin = 0;
    size_t end = 0;
    std::string scalar;
    std::string anchor;
  };

  Event next() {
    yaml_event_t raw{};
    if (yaml_parser_parse(&parser_, &raw) == 0)
      throw std::runtime_error("line " + std::to_string(parser_.problem_mark.line + 1) + ": " + parser_.problem);
    const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> owned(&raw, yaml_event_delete);
    const auto text = [](const yaml_char_t* bytes) {
      return bytes != nullptr ? reinterpret_cast<const char*>(bytes) : "";
    };
    const auto offset = [&](const yaml_mark_t& mark) { return offsets_[std::min(mark.index, offsets_.size() - 1)]; };
    Event event{raw.type, offset(raw.start_mark), offset(raw.end_mark)};
    if (raw.type == YAML_SCALAR_EVENT) {
      event.scalar = text(raw.data.scalar.value);
      event.anchor = text(raw.data.scalar.anchor);
    }
    if (raw.type == YAML_SEQUENCE_START_EVENT) event.anchor = text(raw.data.sequence_start.anchor);
    if (raw.type == YAML_MAPPING_START_EVENT) event.anchor = text(raw.data.mapping_start.anchor);
    return event;
  }

  /// Gives where the node ends.
  size_t visit(const Event& node, const std::string& prefix, size_t depth) {
    const bool is_mapping = node.type == YAML_MAPPING_START_EVENT;
    if (!is_mapping && node.type != YAML_SEQUENCE_START_EVENT) return node.end;
    if (depth > deepest) throw std::runtime_error("it nests more than 64 deep");
    size_t end = node.end;
    for (size_t index = 0;; ++index) {
      const Event first = next();
      // A block has no closing bracket, and its end is marked where the next key begins.
      if (first.type == YAML_MAPPING_END_EVENT || first.type == YAML_SEQUENCE_END_EVENT)
        return first.end > first.begin ? first.end : end;
      const size_t key_end = is_mapping ? visit(first, prefix + "?.", depth + 1) : first.begin;
      const Event value = is_mapping ? next() : first;
      const std::string key = prefix + (is_mapping ? first.scalar : std::to_string(index));
      end = visit(value, key + ".", depth + 1);
      // From the key on, since a list may stand under it with no indent. An anchor stays, for its aliases to follow.
      places_[key] = {key_end, end, (is_mapping ? ": " : "") + (value.anchor.empty() ? "" : "&" + value.anchor + " "),
                      end > key_end && text_[end - 1] == '\n' ? "\n" : ""};
    }
  }

  std::string_view text_;
  std::vector<size_t> offsets_;
  yaml_parser_t parser_{};
  Places places_;
};

}  // namespace

Places places_in_yaml(std::string_view text) { return YamlWalk(text).walk(); }

}  // namespace command
