#include <catch2/catch_test_macros.hpp>
#include <random>

#include "data/names.hpp"
#include "experiment/toml_reader.hpp"
#include "experiment/toml_writer.hpp"
#include "run/units.hpp"
#include "text/format.hpp"
#include "text/nearest.hpp"

namespace engine::test {
namespace {

TEST_CASE("sizes and times are read as people write them") {
  CHECK(parse_size("4GiB") == gibibytes(4));
  CHECK(parse_size("500 MB") == Bytes(500'000'000));
  CHECK(parse_size("1.5gib") == mebibytes(1536));
  CHECK(parse_duration("90s") == Seconds(90));
  CHECK(parse_duration("1h 30m") == Seconds(5400));
  CHECK(parse_duration("5ms") == Seconds(0.005));
  for (const char* bad : {"", "4", "4G", "-1GiB", "GiB", "nan MB", "1e30 TB", "5s"}) CHECK(!parse_size(bad));
  for (const char* bad : {"", "90", "1 fortnight", "-5s", "inf s", "4GiB"}) CHECK(!parse_duration(bad));
}

TEST_CASE("a suggestion is made only when one is near") {
  CHECK(suggest("epcohs", {"batch_size", "epochs"}) == " Did you mean 'epochs'? The choices are: batch_size, epochs.");
  CHECK(suggest("batch_norm", {"dense", "batch_normalization"}).starts_with(" Did you mean 'batch_normalization'?"));
  CHECK(suggest("zebra", {"batch_size", "epochs"}) == " The choices are: batch_size, epochs.");
}

TEST_CASE("each byte of a malformed character is replaced, and no other") {
  const std::string extremes("\0\x7F\u0080\uD7FF\uE000\U0010FFFF", 14);
  CHECK(valid_utf8(extremes) == extremes);
  // Overlong, a surrogate, beyond U+10FFFF, and cut short.
  for (const std::string bad : {"\xC0\xAF", "\xE0\x80\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    const std::string replaced = replace_all(std::string(bad.size(), '?'), "?", "\uFFFD");
    CHECK(valid_utf8("é" + bad) == "é" + replaced);
    CHECK(valid_utf8(bad + "é") == replaced + "é");
  }
}

TEST_CASE("names match in any letter case, Unicode form and padding") {
  const Names names({"Řeka", "Tiếng Việt", "ΟΔΟΣ", "が", "id", "red\u2003", "a", "ą"});
  const std::array spellings{"r\u030Ceka", "tie\u0302\u0301ng vie\u0323\u0302t", "οδος",   "か\u3099", "ＩＤ",
                             "red",        "\uFEFF \u202FA\u200B\u3000",         "A\u0328"};
  for (size_t index = 0; index < spellings.size(); ++index) CHECK(names.find(spellings.at(index)) == index);
  CHECK(!names.find("reka"));
  CHECK(!names.find("\xFF"));
  CHECK(without_padding("\u00A0 é\u00A0b\u200D\t\u2009") == "é\u00A0b\u200D");
  CHECK(without_padding("\u00A0 \u3000").empty());
}

TEST_CASE("control characters and broken UTF-8 cannot reach a terminal") {
  CHECK(printable("a\x1b[2J\r\n") == "a\\x1b[2J\\x0d\\x0a");
  CHECK(printable("a\nb", true) == "a\nb");
  CHECK(printable("\u009b2J") == "\\u009b2J");
  CHECK(printable("\x9b\xC2") == "\uFFFD\uFFFD");
  CHECK(printable("모델 модель") == "모델 модель");
}

json::value random_value(std::mt19937_64& random, int depth) {
  const auto text = [&] {
    std::string result;
    for (auto count = random() % 6; count > 0; --count)
      result += std::array{"a", ".", " ", "\"", "\\", "\n", "\x7f", "é", "#", "'"}.at(random() % 10);
    return result;
  };
  switch (random() % (depth > 0 ? 6 : 4)) {
    case 0: return random() % 2 == 0;
    case 1: return static_cast<int64_t>(random());
    case 2:
      return std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random), static_cast<int>(random() % 200) - 100);
    case 3: return json::string(text());
    case 4: {
      json::array array;
      for (auto count = random() % 4; count > 0; --count) array.push_back(random_value(random, depth - 1));
      return array;
    }
    default: {
      json::object table;
      for (auto count = random() % 4; count > 0; --count) table[text()] = random_value(random, depth - 1);
      return table;
    }
  }
}

TEST_CASE("any value reads back exactly from the TOML and the JSON that it is written as") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937_64 random(seed);
    const json::value value = random_value(random, 3);
    INFO(inline_toml(value));
    CHECK((parse_toml_value(inline_toml(value)) == value));
    CHECK((parse_json(dump_json(value, JsonStyle::pretty)) == value));
  }
}

}  // namespace
}  // namespace engine::test
