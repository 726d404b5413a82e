#include "experiment/data_keys.hpp"

#include <algorithm>

namespace engine {
namespace {

using enum KeyType;

Key section(const char* name, std::vector<Key> keys, std::initializer_list<std::string_view> memory_neutral) {
  for (Key& key : keys) key.memory_neutral = std::ranges::count(memory_neutral, key.name) > 0;
  return {.name = name, .type = table, .children = std::move(keys)};
}

Key names(const char* name, const char* help) {
  return {.name = name, .type = array, .help = help, .children = {{.type = string}}};
}

Key source(const char* name, const char* help) {
  return {.name = name, .type = path, .help = help, .must_exist = true};
}

Key synthetic_key() {
  const Key shape{.type = array, .children = {{.type = integer, .range = "[1, 1000000000]"}}};
  const Key keys{.type = table,
                 .children = {{.name = "shape",
                               .type = one_of,
                               .help = "That of a row, or a table with one for each input",
                               .children = {shape, {.type = map, .children = {shape}}},
                               .required = true},
                              {"rows", integer, "", "1000", "[1, 1000000000000]"},
                              {"classes", integer, "", "10", "[0, 1000000]"},
                              {"dtype", string, "", "'uint8'", "", {"uint8", "float32"}},
                              {"seed", integer, "", "0", "[0, inf)"}}};
  // Unlike a plain table, this is not filled in when it is absent.
  return {.name = "synthetic",
          .type = one_of,
          .help = "For that source: shape, and optionally rows, classes, dtype and seed",
          .children = {keys}};
}

}  // namespace

Key data_key() {
  Key main = source("source", "A .csv, .tsv, .npy or .npz file, a folder of images or IDX files, or a known name");
  main.choices = {"fashion-mnist", "mnist", "synthetic"};
  main.required = true;
  const Key side{.type = integer, .range = "[1, 20000]"};
  return section(
      "data",
      {
          main,
          source("validation", "Other data, for validation"),
          source("test", "Other data, for `engine evaluate`"),
          {"validation_split", number, "The share of rows, from the end, held out for validation", "0.0", "[0, 1)"},
          {"test_split", number, "The share of rows, after those, held out for `engine evaluate`", "", "[0, 1)"},
          {"shuffle", boolean, "Shuffle the rows before holding any out; by default, only a folder of images"},
          {"split_seed", integer, "Decides that shuffle, whatever the run's seed", "0", "[0, inf)"},
          {.name = "target",
           .type = one_of,
           .help = "The column, columns or array to be predicted",
           .children = {{.type = string}, names("", "")}},
          names("drop", "Columns or arrays to leave out"),
          names("categories", "Columns that are categories, even if they look like numbers"),
          names("images", "Columns that hold the paths of images; each becomes an input"),
          names("missing", "What stands for a missing value, in place of NA, NaN, null and the like"),
          {"task",
           string,
           "Whether whole targets are classes; auto goes by model.loss",
           "",
           "",
           {"auto", "classification", "regression"}},
          {"scale",
           string,
           "auto standardises a table's numbers, and scales bytes to 0 to 1",
           "",
           "",
           {"auto", "none"}},
          {"missing_target",
           string,
           "What becomes of a row with no target; by default it is left out",
           "",
           "",
           {"drop", "refuse"}},
          {"day_first", boolean, "Whether 01/02/2024 is in February; needed only if no date tells"},
          {"delimiter", string, "Between a table's cells; found by default"},
          {"decimal", string, "A table's decimal mark; found by default", "", "", {".", ","}},
          {"encoding", string, "A table's, if it is not UTF-8: such as utf-16 or cp949"},
          {"header", integer, "The line of a table's column names, or 0 for none; found by default", "", "[0, inf)"},
          {.name = "image_size",
           .type = one_of,
           .help = "Resize image files to this: one number, or [height, width]",
           .children = {side, {.type = array, .children = {side}}}},
          {"color_mode", string, "Of image files; auto is rgb if any has colour", "", "", {"auto", "rgb", "grayscale"}},
          {"channels", string, "Where an array of images has them", "", "", {"auto", "first", "last"}},
          synthetic_key(),
      },
      {"shuffle", "split_seed", "test", "test_split"});
}

Key init_key() {
  return section("init",
                 {source("weights", "The first weights: run:12:best, run:12:last or a safetensors file"),
                  names("skip", "Weights that are not loaded, such as head.*")},
                 {"weights", "skip"});
}

}  // namespace engine
