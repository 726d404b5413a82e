#include "data/settings.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "data/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {

std::pair<int64_t, int64_t> Partition::boundaries(int64_t rows) const {
  // Keras's rounding.
  const auto share = [&](double part) {
    return rows - static_cast<int64_t>(std::floor(static_cast<double>(rows) * (1 - part)));
  };
  const int64_t validation_end = rows - share(test_split);
  const int64_t training_end = validation_end - share(validation_split);
  const auto refuse = [&](const char* key, double part, const char* use) {
    return DataError(fmt("data.{}", key), fmt("a {} of {} leaves none of the {} rows for {}.", key, part, rows, use));
  };
  if (test_split > 0 && validation_end == rows) throw refuse("test_split", test_split, "testing");
  if (validation_end <= 0) throw refuse("test_split", test_split, "training");
  if (validation_split > 0 && training_end == validation_end)
    throw refuse("validation_split", validation_split, "validation");
  if (training_end <= 0) throw refuse("validation_split", validation_split, "training");
  return {training_end, validation_end};
}

std::vector<int64_t> Partition::order(int64_t rows) const {
  std::vector<int64_t> order(static_cast<size_t>(rows));
  std::iota(order.begin(), order.end(), 0);
  // The standard fixes this generator's numbers, but not what std::shuffle does with them.
  std::mt19937_64 random(split_seed);
  for (size_t left = order.size(); shuffle.value_or(false) && left > 1; --left)
    std::swap(order[left - 1], order[random() % left]);
  return order;
}

std::vector<bool> Partition::training_rows(int64_t rows) const {
  std::vector<int64_t> chosen = order(rows);
  std::vector<bool> trains(chosen.size());
  chosen.resize(static_cast<size_t>(boundaries(rows).first));
  for (const int64_t row : chosen) trains[row] = true;
  return trains;
}

DataSettings data_settings(const json::value& experiment) {
  json::object table = member(experiment, "data").as_object();
  if (const json::value target = member(table, "target"); target.is_string()) table["target"] = json::array(1, target);
  if (const json::value side = member(table, "image_size"); side.is_number())
    table["image_size"] = json::array(2, side);
  DataSettings settings{text_of(member(table, "source")), text_of(member(table, "validation")),
                        text_of(member(table, "test")), decoded<ReadOptions>(table), decoded<Partition>(table)};
  ReadOptions& reading = settings.reading;
  // Only the loss can tell whether 1, 2 and 3 are classes or amounts.
  if (const std::string loss = text_of(member(member(experiment, "model"), "loss"));
      reading.task == "auto" && !loss.empty()) {
    reading.task = loss.ends_with("entropy") ? "classification" : "regression";
  }

  if (!settings.validation.empty() && settings.partition.validation_split > 0)
    throw DataError("data.validation", "give this or data.validation_split, not both.");
  if (!settings.test.empty() && settings.partition.test_split > 0)
    throw DataError("data.test", "give this or data.test_split, not both.");
  if (table.contains("image_size") && reading.image_size.size() != 2)
    throw DataError("data.image_size", "expected one number, or two: [height, width].");
  if (reading.delimiter == "\\t" || reading.delimiter == "tab") reading.delimiter = "\t";
  if (reading.delimiter.size() > 1 || reading.delimiter.find_first_of("\"\r\n") == 0)
    throw DataError("data.delimiter", R"(expected one character, such as ";" or "\t".)");
  if (!reading.synthetic.is_null() && settings.source != "synthetic")
    throw DataError("data.synthetic", R"(this goes with source = "synthetic".)");
  return settings;
}

}  // namespace engine
