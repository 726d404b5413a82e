#include "experiment/toml_reader.hpp"

#include <fstream>
#include <iostream>

#include "experiment/document.hpp"
#include "experiment/toml/toml_parser.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine {
namespace {

namespace fs = std::filesystem;

constexpr size_t largest_file = size_t{8} << 20U;
constexpr size_t most_values = 200'000;
constexpr size_t longest_key_path = 1000;

/// Just past the string or the comment that starts at `start`, or the end of its line if it is never closed.
size_t end_of_literal(std::string_view text, size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const bool spans_lines = quote != '#' && text.substr(start, 3) == triple;
  for (size_t at = start + (spans_lines ? 3 : 1); at < text.size(); ++at) {
    if (text[at] == '\n' && !spans_lines) return at;
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (spans_lines ? text.substr(at, 3) == triple : quote != '#' && text[at] == quote) {
      return spans_lines ? std::min(text.find_first_not_of(quote, at), text.size()) : at + 1;
    }
  }
  return text.size();
}

std::string too_many_values() {
  return fmt("there are more than {} values, which is too many to be settings.", most_values);
}

/// TOML++ recurses once for each part of a dotted key, and builds all that it is given. So what would exhaust the stack
/// or the memory is found first. Gives "LINE: PROBLEM".
std::optional<std::string> excess_in(std::string_view text) {
  size_t dots = 0;
  size_t marks = 0;
  for (size_t at = 0; at < text.size();) {
    const char letter = text[at];
    const auto here = [&](const std::string& problem) {
      return fmt("{}: {}", std::ranges::count(text.substr(0, at), '\n') + 1, problem);
    };
    if (letter == '\n' || letter == ',' || letter == '=') dots = 0;
    if (letter == '.' && ++dots > deepest_nesting)
      return here(fmt("a key has more than {} dotted parts.", deepest_nesting));
    // No value needs more than four.
    if (std::string_view(".,=[").find(letter) != std::string_view::npos && ++marks > 4 * most_values)
      return here(too_many_values());
    at = letter == '"' || letter == '\'' || letter == '#' ? end_of_literal(text, at) : at + 1;
  }
  return std::nullopt;
}

class Converter {
 public:
  Converter(Document& document, std::string directory) : document_(document), directory_(std::move(directory)) {}

  json::value convert(const toml::node& node, const std::string& path, size_t line, size_t depth = 0) {
    document_.origins[path] = {fmt("{}:{}", document_.file, std::max<size_t>(line, 1)), directory_, ""};
    const auto refuse = [&](const std::string& problem) {
      return UsageError(fmt("{}:{}: {}", document_.file, line, problem));
    };
    if (depth > deepest_nesting) throw refuse(fmt("tables nest more than {} deep.", deepest_nesting));
    if (path.size() > longest_key_path)
      throw refuse(fmt("a key, with those of the tables around it, is over {} bytes long.", longest_key_path));
    if (++values_ > most_values) throw refuse(too_many_values());
    if (const auto* table = node.as_table()) return convert_table(*table, path, depth);
    if (const auto* array = node.as_array()) {
      json::array items;
      for (const auto& item : *array) {
        items.push_back(
            convert(item, child_path(path, std::to_string(items.size())), item.source().begin.line, depth + 1));
      }
      return items;
    }
    if (const auto* text = node.as_string()) return json::string(text->get());
    if (const auto* integer = node.as_integer()) return integer->get();
    if (const auto* real = node.as_floating_point()) return real->get();
    if (const auto* flag = node.as_boolean()) return flag->get();
    throw UsageError(document_.complaint(path, "no key takes a date or a time of day. Put it in quotes."));
  }

 private:
  json::object convert_table(const toml::table& table, const std::string& path, size_t depth) {
    // TOML++ sorts keys, and a sweep's parameters keep the order of the file.
    std::map<std::pair<size_t, size_t>, std::pair<std::string_view, const toml::node*>> in_file_order;
    for (const auto& [key, value] : table)
      in_file_order[{key.source().begin.line, key.source().begin.column}] = {key.str(), &value};
    json::object object;
    for (const auto& [position, entry] : in_file_order) {
      object[entry.first] = convert(*entry.second, child_path(path, entry.first), position.first, depth + 1);
    }
    return object;
  }

  Document& document_;
  std::string directory_;
  size_t values_ = 0;
};

std::string advice_for(std::string_view problem, std::string_view line) {
  const auto mentions = [&](std::string_view words) { return problem.find(words) != std::string_view::npos; };
  if (line.find("\u201C") != std::string_view::npos || line.find("\u2018") != std::string_view::npos)
    return " Use plain quotes, not typographic ones.";
  if (line.find("\u00A0") != std::string_view::npos) return " The line holds a no-break space; type a plain one.";
  if (mentions(R"(after '\r')")) return " Its lines end in a lone CR: save it with Unix or Windows line ends.";
  if (mentions("inline table"))
    return " In TOML 1.0 a { } table stays on one line, with no comma at its end; a long one can be a [section].";
  if (mentions("escape sequence")) return " Put a backslash inside 'single quotes'.";
  if (mentions("value type") || mentions("boolean") || mentions("floating-point")) {
    return " Text goes in quotes, true and false are in lower case, and a number has digits on both sides of its "
           "point.";
  }
  return "";
}

std::string_view line_of(std::string_view text, size_t number) {
  for (; number > 1 && !text.empty(); --number) text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text.substr(0, text.find('\n'));
}

std::string read_text(std::istream& stream, const fs::path& file) {
  std::string text;
  std::array<char, 65536> chunk{};
  while (stream.read(chunk.data(), chunk.size()).gcount() > 0) {
    text.append(chunk.data(), static_cast<size_t>(stream.gcount()));
    if (text.size() > largest_file)
      throw UsageError(fmt("{}:1: the file is over 8 MiB, which is too large to be settings.", file.string()));
  }
  // TOML++ refuses these too, but at the wrong line or for the wrong reason.
  if (const std::string valid = valid_utf8(text.substr(0, text.find('\0'))); valid != text) {
    const auto line = std::count(text.begin(), std::ranges::mismatch(text, valid).in1, '\n') + 1;
    throw UsageError(fmt("{}:{}: this is not text in UTF-8. Save the file as UTF-8.", file.string(), line));
  }
  return text;
}

std::string read_file_text(const fs::path& file) {
  std::error_code error;
  if (!fs::exists(file, error)) throw UsageError(no_such_path(file));
  if (fs::is_directory(file, error))
    throw UsageError(fmt("{0} is a folder. Name the files in it: {1}", file.string(), (file / "*.toml").string()));
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw UsageError(fmt("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
  return read_text(stream, file);
}

}  // namespace

Document read_document(const fs::path& file) {
  const std::string text = file == "-" ? read_text(std::cin, file) : read_file_text(file);
  Document document;
  document.file = file == "-" ? "<input>" : file.string();
  if (const auto excess = excess_in(text)) throw UsageError(fmt("{}:{}", document.file, *excess));
  try {
    Converter converter(document, fs::weakly_canonical(fs::absolute(file).parent_path()));
    document.tree = converter.convert(toml::parse(text), "", 1).as_object();
  } catch (const toml::parse_error& error) {
    const size_t number = std::max<size_t>(error.source().begin.line, 1);
    const std::string line(trim(line_of(text, number)).substr(0, 200));
    throw UsageError(fmt("{}:{}: this is not valid TOML. {}.{}\n    {}", document.file, number, error.description(),
                         advice_for(error.description(), line), line));
  }
  return document;
}

std::optional<json::value> parse_toml_value(const std::string& text) {
  if (excess_in(text)) return std::nullopt;
  try {
    const toml::table table = toml::parse("value = " + text);
    if (table.size() != 1) return std::nullopt;
    Document scratch;
    return Converter(scratch, "").convert(*table.get("value"), "", 1);
  } catch (const toml::parse_error&) {
    return std::nullopt;
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

std::string no_such_path(const fs::path& path) {
  std::vector<std::string> neighbours;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(path.has_parent_path() ? path.parent_path() : ".", ignored)) {
    if (entry.path().extension() == path.extension() && neighbours.size() < 1000)
      neighbours.push_back(entry.path().filename());
  }
  std::ranges::sort(neighbours);
  return fmt("there is no file or folder {}.{}", path.string(), suggest(path.filename().string(), neighbours));
}

}  // namespace engine
