#include "data/names.hpp"

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <clocale>
#include <cwctype>

#include "text/format.hpp"

namespace engine {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

/// Takes Hangul and the common accented letters apart, as macOS stores names, and makes full-width letters plain.
std::string decomposed(const std::string& lower_case) {
  if (is_ascii(lower_case)) return lower_case;
  constexpr std::u32string_view whole = U"àáâãäåçèéêëìíîïñòóôõöùúûüýÿčšžйёї";
  constexpr std::u32string_view bases = U"aaaaaaceeeeiiiinooooouuuuyycszиеі";
  constexpr std::u32string_view marks =
      U"\u0300\u0301\u0302\u0303\u0308\u030A\u0327\u0300\u0301\u0302\u0308\u0300\u0301\u0302\u0308\u0303\u0300"
      U"\u0301\u0302\u0303\u0308\u0300\u0301\u0302\u0308\u0301\u0308\u030C\u030C\u030C\u0306\u0308\u0308";
  static_assert(whole.size() == bases.size() && whole.size() == marks.size());
  std::u32string result;
  for (const char32_t letter : boost::locale::conv::utf_to_utf<char32_t>(lower_case)) {
    if (const size_t index = whole.find(letter); index != std::u32string_view::npos) {
      result += {bases[index], marks[index]};
    } else if (const char32_t syllable = letter - 0xAC00; syllable < 11172) {
      result += {0x1100 + (syllable / 588), 0x1161 + (syllable % 588 / 28)};
      if (syllable % 28 != 0) result += static_cast<char32_t>(0x11A7 + (syllable % 28));
    } else {
      result += letter > 0xFF00 && letter < 0xFF5F ? letter - 0xFEE0 : letter;
    }
  }
  return boost::locale::conv::utf_to_utf<char>(result);
}

}  // namespace

std::string folded(std::string_view text) {
  static const locale_t unicode = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr || is_ascii(text)) return lowercase(text);
  std::wstring wide = boost::locale::conv::utf_to_utf<wchar_t>(std::string(text));
  for (wchar_t& letter : wide) letter = static_cast<wchar_t>(::towlower_l(letter, unicode));
  return boost::locale::conv::utf_to_utf<char>(wide);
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
  std::string plain = decomposed(folded(trim(text)));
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
