#pragma once

#include <boost/describe/class.hpp>
#include <optional>
#include <string>
#include <vector>

#include "text/json.hpp"

namespace engine {

/// The keys of [data] that say how files are read. They apply to every source of an experiment.
struct ReadOptions {
  std::vector<std::string> target;
  std::vector<std::string> drop;
  std::vector<std::string> categories;
  std::vector<std::string> images;
  std::optional<std::vector<std::string>> missing;
  std::string task = "auto";
  std::string scale = "auto";
  std::string missing_target = "drop";
  std::optional<bool> day_first;
  std::string delimiter;
  std::string decimal;
  std::string encoding;
  std::optional<int64_t> header;
  std::vector<int64_t> image_size;
  std::string color_mode = "auto";
  std::string channels = "auto";
  json::value synthetic;
};
BOOST_DESCRIBE_STRUCT(ReadOptions, (),
                      (target, drop, categories, images, missing, task, scale, delimiter, decimal, encoding, header,
                       image_size, color_mode, channels, synthetic, missing_target, day_first))

/// How a source's rows are shared out: training first, then validation, then test.
struct Partition {
  double validation_split = 0;
  double test_split = 0;
  std::optional<bool> shuffle;
  uint64_t split_seed = 0;

  /// Where training's rows end, and where validation's do. Throws if a share would be empty.
  std::pair<int64_t, int64_t> boundaries(int64_t rows) const;
  /// The source's rows, in the order in which they are shared out.
  std::vector<int64_t> order(int64_t rows) const;
  std::vector<bool> training_rows(int64_t rows) const;
};
BOOST_DESCRIBE_STRUCT(Partition, (), (validation_split, test_split, shuffle, split_seed))

struct DataSettings {
  std::string source;
  std::string validation;
  std::string test;
  ReadOptions reading;
  Partition partition;
};

/// Of a resolved experiment.
DataSettings data_settings(const json::value& experiment);

}  // namespace engine
