#include "data/dataset.hpp"

#include <set>

#include "data/error.hpp"
#include "data/names.hpp"
#include "data/pinned_source.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

/// Lays a reader's complaint at `key_path`, unless it names a key of its own.
template <class Work>
auto blaming(const std::string& key_path, const Work& work) {
  try {
    return work();
  } catch (const DataError&) {
    throw;
  } catch (const UsageError& error) {
    throw DataError(key_path, error.what());
  }
}

std::set<int64_t> classes_in(const engine_array& targets) {
  std::set<int64_t> classes;
  for (int64_t row = 0; row < targets.shape[0]; ++row) {
    classes.insert(targets.dtype == ENGINE_DTYPE_U8 ? static_cast<const uint8_t*>(targets.data)[row]
                                                    : static_cast<const int64_t*>(targets.data)[row]);
  }
  return classes;
}

/// Of numbers: they only rise, or only fall. Of classes: each is in one block.
bool are_in_order(const engine_array& targets, int64_t rows) {
  constexpr int64_t fewest_that_tell = 20;
  if (rows < fewest_that_tell || (targets.rank > 1 && targets.shape[1] != 1)) return false;
  const auto count = static_cast<size_t>(rows);
  if (targets.dtype == ENGINE_DTYPE_F32) {
    const std::span values(static_cast<const float*>(targets.data), count);
    return std::ranges::is_sorted(values) != std::ranges::is_sorted(values, std::greater());
  }
  const auto are_in_blocks = [](const auto& classes) {
    std::set<int64_t> seen;
    for (size_t row = 0; row < classes.size(); ++row) {
      if ((row == 0 || classes[row] != classes[row - 1]) && !seen.insert(classes[row]).second) return false;
    }
    return seen.size() > 1 && 2 * seen.size() <= classes.size();
  };
  if (targets.dtype == ENGINE_DTYPE_U8)
    return are_in_blocks(std::span(static_cast<const uint8_t*>(targets.data), count));
  return targets.dtype == ENGINE_DTYPE_I64 &&
         are_in_blocks(std::span(static_cast<const int64_t*>(targets.data), count));
}

}  // namespace

Dataset::Dataset(const json::value& experiment, const fs::path& pins, Notify notify)
    : settings_(data_settings(experiment)),
      pins_(pins.empty() || open_pins(pins) ? pins : ""),
      notify_(std::move(notify)) {}

void Dataset::open_to_train(const std::optional<StoredPreprocessing>& kept,
                            const std::optional<StoredPreprocessing>& origin) {
  const bool has_chosen_order = settings_.partition.shuffle.has_value();
  const Opened main = open_main();
  if (kept) {
    learnt_ = *kept;
  } else {
    learn(main);
    if (origin) inherit_columns(origin->recipe);
  }
  const CacheEntry& whole = decode(main, Part::train);
  if (!kept) learnt_.source_hash = whole.manifest.sha256;
  const auto [training_end, validation_end] = settings_.partition.boundaries(whole.rows());
  const bool holds_rows_out = training_end < whole.rows();
  if (learnt_.source_hash != whole.manifest.sha256) {
    if (holds_rows_out) {
      throw DataError("data.source",
                      fmt("{} has changed since this run began, so it might be scored on rows that it has trained on. "
                          "Put the file back and resume, or start a new run from its weights with init.weights.",
                          main.path));
    }
    warnings_.push_back(fmt("{} has changed since this run began. It goes on with the new rows.", main.path));
  }

  const CacheEntry& rows = arranged(main);
  add_split("train", rows, 0, training_end);
  const engine_array* targets = array("train", "target");
  const bool splits_as_it_lies = holds_rows_out && !has_chosen_order && settings_.partition.shuffle == false;
  // Unshuffled, the rows that are held out follow those of this view.
  if (!kept && splits_as_it_lies && targets != nullptr && are_in_order(*targets, whole.rows())) {
    throw DataError("data.shuffle",
                    fmt("{} is sorted by its target, so the rows held out from its end would be unlike the rest. Set "
                        "this to true, or to false if the order matters, as in a time series.",
                        main.path));
  }
  const auto add_held_out = [&](const char* split, Part part, const std::string& path, int64_t first, int64_t end) {
    if (!path.empty()) {
      add_whole(split, open(path, fmt("data.{}", split)), part);
    } else if (first < end) {
      add_split(split, rows, first, end);
      warn_of_unseen_classes(split);
    } else if (main.source->has(part)) {
      add_whole(split, main, part);
    }
  };
  add_held_out("validation", Part::validation, settings_.validation, training_end, validation_end);
  add_held_out("test", Part::test, settings_.test, validation_end, whole.rows());
  describe();
}

void Dataset::open_to_evaluate(const std::optional<StoredPreprocessing>& kept, const std::string& path) {
  if (kept) {
    learnt_ = *kept;
  } else {
    learn(open_main());
  }
  if (!path.empty() || !settings_.test.empty()) {
    add_whole("validation", path.empty() ? open(settings_.test, "data.test") : open(path, "data"), Part::test);
  } else if (const Opened main = open_main(); settings_.partition.test_split > 0) {
    const CacheEntry& whole = decode(main, Part::train);
    if (kept && kept->source_hash != whole.manifest.sha256) {
      throw DataError("data.test_split", fmt("{} has changed since the weights were trained, so its test rows may "
                                             "have been trained on. Give others with --data.",
                                             main.path));
    }
    add_split("validation", arranged(main), settings_.partition.boundaries(whole.rows()).second, whole.rows());
  } else if (main.source->has(Part::test)) {
    add_whole("validation", main, Part::test);
  } else {
    throw DataError("data", "there is no test data. Give --data PATH, or train with data.test or data.test_split.");
  }
  stand_in_for_training("validation");
}

void Dataset::open_to_predict(const std::optional<StoredPreprocessing>& kept, const std::string& path) {
  if (kept) {
    learnt_ = *kept;
  } else {
    learn(open_main());
  }
  add_whole("predict", open(path, "data"), Part::test, true);
  stand_in_for_training("predict");
}

Dataset::Opened Dataset::open(const std::string& path, const std::string& key_path) const {
  const bool is_main = key_path == "data.source";
  const auto open_it = [=, this] {
    return blaming(key_path, [&] { return open_source(path, settings_.reading, is_main, notify_); });
  };
  if (pins_.empty()) return {path, key_path, open_it()};
  return {path, key_path, open_pinned_source(pins_, path, json::array{encode(settings_.reading), is_main}, open_it)};
}

Dataset::Opened Dataset::open_main() {
  Opened main = open(settings_.source, "data.source");
  settings_.partition.shuffle = settings_.partition.shuffle.value_or(main.source->is_sorted());
  return main;
}

void Dataset::learn(const Opened& main) {
  const json::array key{"recipe", main.path, encode(settings_.reading),
                        main.source->learns_from_rows() ? encode(settings_.partition) : json::value()};
  const CacheEntry entry = blaming(main.key_path, [&] {
    return cached(key, pins_, main.source->stamp(), "Reading " + main.path, notify_, [&](Decoding& decoding) {
      decoding.manifest.recipe = main.source->learn(settings_.partition, decoding);
    });
  });
  learnt_.recipe = entry.manifest.recipe;
  warnings_ = entry.manifest.warnings;
}

/// Weights that were trained on a table expect its features in their order and on their scale.
void Dataset::inherit_columns(const Preprocessing& origin) {
  Preprocessing& preprocessing = learnt_.recipe;
  if (origin.columns.empty() || preprocessing.columns.empty()) return;
  const auto names_of = [](const Preprocessing& from) {
    std::set<std::string> names;
    for (const Column& column : from.columns) names.insert(Names::loosely(column.name));
    return names;
  };
  if (names_of(origin) != names_of(preprocessing)) {
    warnings_.emplace_back(
        "the weights in [init] were trained on other columns than these, so scaling is learnt anew.");
    return;
  }
  preprocessing.columns = origin.columns;
  preprocessing.inputs.front() = origin.inputs.front();
}

const CacheEntry& Dataset::decode(const Opened& opened, Part part, bool to_predict) {
  const json::array key{"rows",
                        opened.path,
                        encode(settings_.reading),
                        encode(part),
                        to_predict,
                        opened.key_path == "data.source",
                        encode(learnt_.recipe)};
  const CacheEntry& entry = entries_.emplace_back(blaming(opened.key_path, [&] {
    return cached(key, pins_, opened.source->stamp(), "Decoding " + opened.path, notify_,
                  [&](Decoding& decoding) { opened.source->decode(part, learnt_.recipe, to_predict, decoding); });
  }));
  hashes_[opened.path] = text_of(member(hashes_, opened.path)).empty()
                             ? entry.manifest.sha256
                             : sha256(text_of(hashes_.at(opened.path)) + entry.manifest.sha256);
  warnings_.insert(warnings_.end(), entry.manifest.warnings.begin(), entry.manifest.warnings.end());
  return entry;
}

const CacheEntry& Dataset::arranged(const Opened& main) {
  const CacheEntry& whole = entries_.back();
  const Partition& partition = settings_.partition;
  if (!partition.shuffle.value_or(false)) return whole;
  const json::array key{"shuffled", whole.manifest.sha256, encode(whole.manifest.arrays), partition.split_seed};
  return entries_.emplace_back(cached(key, {}, "", "Shuffling " + main.path, notify_, [&](Decoding& decoding) {
    const auto order = partition.order(whole.rows());
    for (size_t index = 0; index < whole.files.size(); ++index) {
      const Field& field = whole.manifest.arrays[index].field;
      ArrayWriter& writer = decoding.add(field);
      for (size_t done = 0; done < order.size(); ++done) {
        writer.write(whole.files[index].bytes().substr(order[done] * field.row_bytes(), field.row_bytes()));
        decoding.progress(done, order.size());
      }
    }
  }));
}

void Dataset::add_whole(const std::string& split, const Opened& opened, Part preferred, bool to_predict) {
  const CacheEntry& entry = decode(opened, opened.source->has(preferred) ? preferred : Part::train, to_predict);
  add_split(split, entry, 0, entry.rows());
}

void Dataset::add_split(const std::string& split, const CacheEntry& entry, int64_t first_row, int64_t end_row) {
  for (size_t index = 0; index < entry.files.size(); ++index) {
    const auto& [field, all_rows] = entry.manifest.arrays[index];
    add_view(split, field, field.name == keys_array ? all_rows : end_row - first_row,
             entry.files[index].bytes().data() + (first_row * field.row_bytes()));
  }
}

void Dataset::add_view(const std::string& split, const Field& field, int64_t rows, const char* data) {
  View& view = views_.emplace_back(split, field.name, field.shape);
  view.shape.insert(view.shape.begin(), rows);
  view.array = {sizeof(engine_array),
                view.name.c_str(),
                field.dtype,
                static_cast<uint32_t>(view.shape.size()),
                view.shape.data(),
                data,
                rows * field.row_bytes()};
}

/// Models take their shapes from the training split, whose source may be long gone.
void Dataset::stand_in_for_training(const std::string& split) {
  const Preprocessing& preprocessing = learnt_.recipe;
  std::vector<Field> fields = preprocessing.inputs;
  if (preprocessing.target) fields.push_back(*preprocessing.target);
  for (const Field& field : fields) {
    const engine_array* real = array(split, field.name);
    add_view("train", field, real != nullptr ? real->shape[0] : 0,
             real != nullptr ? static_cast<const char*>(real->data) : nullptr);
  }
  describe();
}

void Dataset::describe() {
  const Preprocessing& preprocessing = learnt_.recipe;
  json::array names;
  for (const Field& field : preprocessing.inputs) {
    names.emplace_back(field.name);
    info_[field.name] = json::object{{"scale", field.scale}};
  }
  if (names.size() == 1) info_["input"] = json::object{{"scale", preprocessing.inputs.front().scale}};
  info_["inputs"] = std::move(names);
  if (preprocessing.classes == 0) return;
  json::object target{{"classes", preprocessing.classes}};
  if (!preprocessing.class_names.empty()) target["class_names"] = encode(preprocessing.class_names);
  info_["target"] = std::move(target);
}

void Dataset::warn_of_unseen_classes(const char* split) {
  const Preprocessing& preprocessing = learnt_.recipe;
  if (preprocessing.classes == 0) return;
  const auto trained = classes_in(*array("train", "target"));
  const auto held_out = classes_in(*array(split, "target"));
  std::vector<std::string> unseen;
  for (const int64_t number : held_out) {
    if (!trained.contains(number))
      unseen.push_back(preprocessing.class_names.empty() ? std::to_string(number) : preprocessing.class_names[number]);
  }
  const bool shuffles = settings_.partition.shuffle.value_or(false);
  const char* remedy = shuffles ? "They have too few rows for data.shuffle to share out."
                                : "If the rows are sorted by class, set data.shuffle = true.";
  if (!unseen.empty()) {
    warnings_.push_back(
        fmt("the {} rows hold classes that no training row has: {}. {}", split, some_of(unseen), remedy));
  } else if (!shuffles && held_out.size() == 1 && trained.size() > 1 && rows(split) >= 10) {
    warnings_.push_back(fmt("the {} rows are all of one class. {}", split, remedy));
  }
}

const engine_array* Dataset::array(std::string_view split, std::string_view name) const {
  const auto& inputs = learnt_.recipe.inputs;
  if (name == "input" && inputs.size() == 1) name = inputs.front().name;
  const auto found =
      std::ranges::find_if(views_, [&](const View& view) { return view.split == split && view.name == name; });
  return found == views_.end() ? nullptr : &found->array;
}

int64_t Dataset::rows(std::string_view split) const {
  const engine_array* first = array(split, learnt_.recipe.inputs.front().name);
  return first != nullptr ? first->shape[0] : 0;
}

const json::value* Dataset::info(const std::string& name) const {
  const auto found = info_.find(name);
  return found == info_.end() ? nullptr : &found->second;
}

json::object Dataset::shapes() const {
  json::object shapes;
  for (const View& view : views_) {
    if (view.name != keys_array) shapes[view.split + "." + view.name] = encode(view.shape);
  }
  return shapes;
}

}  // namespace engine
