#include "data/names.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "text/format.hpp"

namespace engine {
namespace {

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

/// Beyond ASCII. The zero-width space and the byte-order mark, which joining files leaves, are not in category Z.
bool is_space(int32_t code) { return *utf8proc_category_string(code) == 'Z' || code == 0x200B || code == 0xFEFF; }

}  // namespace

std::string_view without_padding(std::string_view text) {
  text = trim(text);
  if (text.empty() || (is_ascii(text.front()) && is_ascii(text.back()))) return text;
  size_t begin = text.size();
  size_t end = 0;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    int32_t code = 0;
    length = std::max<ptrdiff_t>(utf8proc_iterate(bytes_of(text) + at, std::ssize(text.substr(at)), &code), 1);
    if (is_ascii(text[at]) ? trim(text.substr(at, 1)).empty() : is_space(code)) continue;
    begin = std::min(begin, at);
    end = at + length;
  }
  return text.substr(begin, std::max(begin, end) - begin);
}

std::string folded(std::string_view text) {
  if (std::ranges::all_of(text, is_ascii)) return lowercase(text);
  constexpr auto options = static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPAT | UTF8PROC_DECOMPOSE);
  uint8_t* mapped = nullptr;
  const ptrdiff_t length = utf8proc_map(bytes_of(text), std::ssize(text), &mapped, options);
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(mapped, std::free);
  return length < 0 ? std::string(text) : std::string(mapped, mapped + length);
}

Names::Names(const std::vector<std::string>& names) {
  for (size_t index = 0; index < names.size(); ++index) {
    exact_.emplace(names[index], index);
    if (const auto [entry, is_new] = loose_.emplace(loosely(names[index]), index); !is_new) entry->second.reset();
  }
}

std::optional<size_t> Names::find(std::string_view text) const {
  if (const auto found = exact_.find(text); found != exact_.end()) return found->second;
  const auto found = loose_.find(loosely(text));
  return found == loose_.end() ? std::nullopt : found->second;
}

std::string Names::loosely(std::string_view text) {
  std::string plain = folded(without_padding(text));
  if (plain.size() > 1 && plain.back() == '.') plain.pop_back();
  const size_t point = plain.find_first_not_of("-0123456789");
  const bool has_zero_fraction = point != std::string::npos && point > 0 && point + 1 < plain.size() &&
                                 (plain[point] == '.' || (plain[point] == ',' && plain.size() - point != 4)) &&
                                 plain.find_first_not_of('0', point + 1) == std::string::npos;
  if (has_zero_fraction) plain.resize(point);
  int64_t whole = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), whole);
  return error == std::errc() && end == plain.data() + plain.size() ? std::to_string(whole) : plain;
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t most = 5;
  std::string text;
  for (size_t index = 0; index < std::min(names.size(), most); ++index)
    text += fmt("{}'{}'", index > 0 ? ", " : "", valid_utf8(names[index].substr(0, 100)));
  return names.size() > most ? fmt("{} and {} more", text, names.size() - most) : text;
}

}  // namespace engine
