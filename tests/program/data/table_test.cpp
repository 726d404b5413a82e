#include <boost/locale/encoding_utf.hpp>
#include <set>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

constexpr const char* clean =
    "id,size,colour,kind\n"
    "a,1.5,red,cat\n"
    "b,3.5,blue,dog\n"
    "c,,red,dog\n"
    "d,1250.5,green,cat\n";
constexpr const char* keys = "source = 't.csv'\ntarget = 'kind'\ndrop = ['id']\nvalidation_split = 0.25\n";

std::string with(const std::string& from, const std::string& to, const std::string& text = clean) {
  return replace_all(text, from, to);
}

std::string utf16(const std::string& text) {
  const std::u16string units = u"\uFEFF" + boost::locale::conv::utf_to_utf<char16_t>(text);
  return {reinterpret_cast<const char*>(units.data()), 2 * units.size()};
}

TEST_CASE("a table's scales and categories are learnt from its training rows, and kept for prediction") {
  DataBox box;
  box.write("t.csv", clean);
  auto arrays = box.arrays(keys);
  // The size less 2.5, then blue, then red. The held-out row changes neither, and its green is not a category.
  CHECK(arrays["train.input"] == "-1 0 1 1 1 0 0 0 1");
  CHECK(arrays["validation.input"] == "1248 0 0");
  CHECK(arrays["train.target"] == "0 1 1");
  CHECK(contains(events_of(box.show("1"), "warning").at(0), "t.csv:5: the column 'colour' holds 'green'"));

  fs::remove(box.dir() / "t.csv");
  box.write("new.csv", "note;Colour;ID;size\nx;RED;=1+1;4,5\ny;blue;\"p,q\";NA\n");
  CHECK(box.predict("1", "new.csv") == "id,echo_0,echo_1,echo_2\n'=1+1,2,0,1\n\"p,q\",0,1,0\n");
  box.write("new.csv", "size\n1\n");
  CHECK(contains(box.error_of({"predict", "1", "--data", "new.csv", "--out", "o.csv"}), "has no column 'colour'"));
}

TEST_CASE("a table as people save it reads as the clean one does") {
  DataBox box;
  box.write("t.csv", clean);
  const auto expected = box.arrays(keys);
  const std::string european = with(".", ",", with(",", ";"));
  const std::map<std::string, std::string> variants{
      {"a byte-order mark and CRLF", "\uFEFF" + with("\n", "\r\n")},
      {"old Mac line ends", with("\n", "\r")},
      {"tabs", with(",", "\t")},
      {"spaces beyond ASCII", with(",", "\u00A0,\u2003")},
      {"semicolons and decimal commas", european},
      {"thousands", with("1250,5", "1.250,5", european)},
      {"quoted thousands", with("1250.5", "\"1,250.5\"")},
      {"Excel's first line", "sep=;\n" + european},
      {"a title", "Pets, by kind,,\nkind\n\n" + std::string(clean)},
      {"blank rows and comments", with("\nb", "\n\n,,,\n# checked\nb") + "\n\n"},
      {"a delimiter at each end of line", with("\n", ",\n")},
      {"padding and quotes", with(",", " , ", with("red", "\"red\""))},
      {"another letter case", with("kind", "KIND", with("c,,red,dog", "c,NA,Red,Dog"))},
      {"a repeated header", with("\nc", "\nid,size,colour,kind\nc")},
      {"an unnamed index",
       ",id,size,colour,kind\n0,a,1.5,red,cat\n1,b,3.5,blue,dog\n2,c,,red,dog\n3,d,1250.5,green,cat"}};
  for (const auto& [name, text] : variants) {
    INFO(name);
    box.write("t.csv", text);
    CHECK(box.arrays(keys) == expected);
  }
}

TEST_CASE("a table's names may be Korean or Russian, in any encoding that is named") {
  DataBox box;
  box.write("내 자료/данные 1.CSV", "크기,Вид\n1,кот\n3,Кот.\n1,пёс\n3,пе\u0308с\n1,곰\n3,\u1100\u1169\u11B7\n");
  const std::string source = "source = '내 자료/данные 1.CSV'\ntarget = 'вид'\n";
  CHECK(box.arrays(source)["train.target"] == "0 0 1 1 2 2");
  box.write("내 자료/данные 1.CSV", "x,\xE2\xE8\xE4\n1,\xEA\xEE\xF2\n3,\xE0\n");
  CHECK(contains(box.refusal(source), "данные 1.CSV:1: this is not text in UTF-8"));
  CHECK(box.arrays(source + "encoding = 'cp1251'")["train.target"] == "1 0");
}

TEST_CASE("a table is read in the encoding that is named, or refused") {
  DataBox box;
  const auto in = [](const char* encoding) { return fmt("{}encoding = '{}'", keys, encoding); };
  box.write("t.csv", "\uFEFF" + std::string(clean));
  const auto expected = box.arrays(keys);
  CHECK(box.arrays(in("UTF-8")) == expected);
  CHECK(contains(box.refusal(in("cp1252")), "t.csv:1: this is marked as UTF-8"));

  box.write("t.csv", utf16(with(",", "\t")));
  CHECK(box.arrays(in("utf-16")) == expected);
  CHECK(contains(box.refusal(in("klingon")), "there is no encoding 'klingon'"));
  box.write("t.csv", utf16(clean).substr(2));
  CHECK(box.arrays(in("utf-16le")) == expected);
  box.write("t.csv", utf16(clean).substr(0, 45));
  CHECK(contains(box.refusal(in("utf-16")), "t.csv:2: this is cut short"));
  box.write("t.csv", with("dog", "\xB0\xB3"));
  CHECK(box.arrays(in("cp949")) == expected);
  CHECK(contains(read_file(folder_of(box.last_run) / "data-recipe.json"), "개"));
  // Its converter keeps the last letter until it is asked for it.
  box.write("t.csv", trim(clean));
  CHECK(box.arrays(in("cp1258")) == expected);
}

TEST_CASE("a run goes on, and predicts, once it is told its table's encoding", "[torch]") {
  DataBox box;
  const std::string experiment = fmt(
      "[model]\nplugin = 'sequential'\nlayers = [{{ type = 'dense', units = 2 }}]\n[data]\n{}[fit]\nepochs = ", keys);
  const std::string table = with("red", "rosé", with("green", "blue"));
  box.write("t.csv", table);
  const Json straight = box.run(experiment + "3");
  box.run(experiment + "1");
  box.write("t.csv", utf16(table));
  CHECK(contains(box.error_of({"resume", "2", "--set", "fit.epochs=3"}), "set data.encoding"));
  box.json({"resume", "2", "--set", "fit.epochs=3", "--set", "data.encoding=utf-16"});
  CHECK(weights_of(box.wait("2")) == weights_of(straight));
  CHECK(events_of(box.show("2"), "warning").empty());
  box.write("new.csv", table);
  CHECK(box.predict("2", "new.csv", {"--set", "data.encoding=utf-8"}) == box.predict("2", "t.csv"));
}

TEST_CASE("a table that is ambiguous or damaged is refused, with its line and a remedy") {
  const DataBox box;
  const auto check_refusal = [&](const std::string& text, const Words& parts) {
    box.write("t.csv", text);
    const std::string message = box.refusal(keys);
    INFO(message);
    for (const auto& part : parts) CHECK(contains(message, part));
  };
  check_refusal("id;size;kind\na;1,250;x\nb;2;y\n", {"t.csv:2", "1,250", "data.decimal"});
  check_refusal("id;size;kind\na;1.250;x\nb;2;y\n", {"t.csv:2", "1.250", "data.decimal"});
  check_refusal(with("3.5", "3.5 kg"), {"t.csv:3", "'size'", "3.5 kg", "data.categories"});
  check_refusal(with(".5", "%"), {"t.csv:2", "1%"});
  check_refusal(with("3.5", "3,5"), {"t.csv:3", "5 cells"});
  check_refusal(std::string(clean) + "e,2", {"t.csv:6", "cut short"});
  check_refusal(std::string(clean) + "e,2,\"re", {"t.csv:6", "never closed"});
  check_refusal(std::string(clean) + "Total,1255.5,,4", {"t.csv:6", "total"});
  check_refusal(with("cat", "", with("dog", "NA")), {"t.csv:2", "target", "any other row"});
  check_refusal(with("kind", "kinds"), {"data.target", "Did you mean 'kinds'?"});
  check_refusal(with("colour", "size"), {"two columns are called 'size'"});
  check_refusal("1,2.5,0\n3,4.5,1\n", {"t.csv:1", "data.header = 0"});
  check_refusal(std::string(clean) + "e,2,red,\xD0", {"t.csv:6", "cut short"});
  check_refusal(with("blue", "bl\xE5"), {"t.csv:3", "not text in UTF-8", "data.encoding"});
  check_refusal(utf16(clean), {"t.csv:1", "not text in UTF-8", "data.encoding", "utf-16"});
  check_refusal(utf16(clean).substr(2), {"t.csv:1", "zero byte", "data.encoding"});
  check_refusal("id,size,colour,kind\n", {"no rows"});
  check_refusal("", {"t.csv is empty"});
}

TEST_CASE("whole targets are classes or amounts as the loss has it, and a table may have no header") {
  DataBox box;
  box.write("t.tsv", "5\t10\n6\t2\n7\t10.0\n");
  const std::string source = "source = 't.tsv'\nheader = 0\nscale = 'none'\n";
  CHECK(box.arrays(source + "target = '2'", "loss = 'cross_entropy'")["train.target"] == "1 0 1");
  auto amounts = box.arrays(source + "target = '2'", "loss = 'mse'");
  CHECK(amounts["train.target"] == "10 2 10");
  CHECK(amounts["train.input"] == "5 6 7");
  CHECK(box.arrays(source + "target = '2'\ncategories = ['1']")["train.input"] == "1 0 0 0 1 0 0 0 1");
}

TEST_CASE("a run that holds rows out does not resume on a table that has changed", "[torch]") {
  DataBox box;
  const std::string rows = "x,y\n1,2\n2,1\n3,5\n4,3\n";
  box.write("t.csv", rows);
  box.run(
      "[model]\nplugin = 'sequential'\nloss = 'mse'\nlayers = [{ type = 'dense', units = 1 }]\n[data]\nsource = "
      "'t.csv'\ntarget = 'y'\nvalidation_split = 0.5\n[fit]\nepochs = 1");
  box.write("t.csv", rows + "5,4\n");
  box.json({"resume", "1", "--set", "fit.epochs=2"});
  CHECK(contains(box.wait("1", 1)["message"].text(), "rows that it has trained on"));
  box.write("t.csv", rows);
  box.json({"resume", "1"});
  CHECK(box.wait("1")["epoch"] == 2);
}

TEST_CASE("a sorted table must say whether it is to be shuffled, and its shuffle has a seed of its own") {
  DataBox box;
  std::string text = "x,y\n";
  for (int row = 0; row < 30; ++row) text += fmt("{},{}\n", row, std::string(2, static_cast<char>('a' + (row / 10))));
  box.write("t.csv", text);
  const std::string source = "source = 't.csv'\ntarget = 'y'\nscale = 'none'\nvalidation_split = 0.4\n";
  CHECK(contains(box.refusal(source), "t.csv is sorted by its target"));
  CHECK(contains(box.refusal("source = 't.csv'\ntarget = 'x'\ntest_split = 0.2"), "data.shuffle"));
  const std::string warning = box.notices(source + "shuffle = false");
  CHECK(contains(warning, "classes that no training row has: 'cc'"));
  CHECK(contains(warning, "data.shuffle"));

  const std::string shuffled = source + "shuffle = true\ntest_split = 0.1\n";
  auto first = box.arrays(shuffled);
  const auto rows = split(fmt("{} {} {}", first["train.input"], first["validation.input"], first["test.input"]), ' ');
  CHECK(rows.size() == 30);
  CHECK(std::set(rows.begin(), rows.end()).size() == 30);
  for (size_t row = 0; const auto& label : split(first["train.target"], ' '))
    CHECK(std::stoi(label) == std::stoi(rows.at(row++)) / 10);
  const Json reseeded = box.run(DataBox::echo(shuffled), {"--set", "seed=7"});
  CHECK(contains(read_file(folder_of(reseeded) / "output.log"), first["train.input"]));
  CHECK(box.arrays(shuffled + "split_seed = 1")["train.input"] != first["train.input"]);
}

TEST_CASE("separate validation and test tables are read as the training one is") {
  DataBox box;
  box.write("t.csv", "x,y\n1,b\n3,a\n");
  box.write("v.csv", "y,x\nb,4\n");
  box.write("u.csv", "x,y\n0,a\n");
  const std::string sources = "source = 't.csv'\nvalidation = 'v.csv'\ntest = 'u.csv'\ntarget = 'y'\n";
  auto arrays = box.arrays(sources);
  CHECK(arrays["validation.input"] == "2");
  CHECK(arrays["validation.target"] == "1");
  CHECK(arrays["test.input"] == "-2");
  CHECK(contains(box.refusal(sources + "validation_split = 0.5"), "not both"));
  box.write("u.csv", "x,y\n0,c\n");
  CHECK(contains(box.refusal(sources), "data.test: "));
}

}  // namespace
}  // namespace engine::test
