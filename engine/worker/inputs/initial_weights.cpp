#include "worker/inputs/initial_weights.hpp"

#include <bit>
#include <cstring>
#include <engine_sdk/weight_pattern.hpp>

#include "text/codec.hpp"
#include "text/format.hpp"
#include "worker/abi/state_io.hpp"

namespace engine {
namespace {

constexpr size_t most_listed = 30;

Shape shape_of(const engine_array& array) { return {array.shape, array.shape + array.rank}; }
std::string sizes(const engine_array& array) { return replace_all(dump_json(encode(shape_of(array))), ",", ", "); }

template <class Stored, class Convert>
std::vector<float> converted(const engine_array& array, const Convert& convert) {
  std::vector<float> numbers(array.bytes / sizeof(Stored));
  for (size_t index = 0; index < numbers.size(); ++index) {
    Stored stored{};
    std::memcpy(&stored, static_cast<const char*>(array.data) + (index * sizeof stored), sizeof stored);
    numbers[index] = static_cast<float>(convert(stored));
  }
  return numbers;
}

/// Nothing unless it is another kind of floating point.
std::optional<std::vector<float>> as_float32(const engine_array& array) {
  switch (array.dtype) {
    case ENGINE_DTYPE_F64: return converted<double>(array, std::identity());
    case ENGINE_DTYPE_F16: return converted<_Float16>(array, std::identity());
    case ENGINE_DTYPE_BF16:
      return converted<uint16_t>(array, [](uint32_t bits) { return std::bit_cast<float>(bits << 16U); });
    default: return std::nullopt;
  }
}

/// Equal for tied weights. "" for an array of one value, as a fresh bias is, which others equal by chance.
std::string identity_of(const engine_array& array) {
  const std::string_view bytes(static_cast<const char*>(array.data), array.bytes);
  const size_t element = sizeof(double);
  if (bytes.size() <= element || bytes.substr(element) == bytes.substr(0, bytes.size() - element)) return "";
  return fmt("{} {} {}", array.dtype, sizes(array), std::hash<std::string_view>()(bytes));
}

/// Matches the file's weights to the model's. The ABI loads all of a model's weights or none, so those that are
/// skipped or of another type go by way of a second file.
class WeightMatcher {
 public:
  WeightMatcher(SafetensorsReader& file, const json::value& skip, fs::path spare) : spare_path_(std::move(spare)) {
    if (!skip.is_null()) decode(skip, patterns_);
    idle_patterns_ = patterns_;
    for (const engine_array* array : file.arrays_under("")) {
      if (array != nullptr) unclaimed_[array->name] = array;
    }
    in_file_ = unclaimed_;
    // safetensors' save_model keeps one of each set of tied weights, and lists the other names here.
    for (const auto& [name, kept] : file.metadata()) {
      if (unclaimed_.contains(kept) && !unclaimed_.contains(name)) in_file_[name] = unclaimed_.at(kept);
    }
  }

  /// Before matching. Of the model's tied weights, the file need have only one.
  void find_ties(const engine_array& own) {
    if (const std::string identity = identity_of(own); !identity.empty()) ties_[identity].emplace_back(own.name);
  }
  void share_ties() {
    for (const auto& [identity, names] : ties_) {
      const auto kept = std::ranges::find_if(names, [&](const std::string& name) { return in_file_.contains(name); });
      for (const std::string& name : kept == names.end() ? std::vector<std::string>() : names)
        in_file_.emplace(name, in_file_.at(*kept));
    }
  }

  void match(const engine_array& own, bool may_skip) {
    const engine_array* saved = in_file_.contains(own.name) ? in_file_.at(own.name) : nullptr;
    if (saved != nullptr && unclaimed_.erase(saved->name) > 0) claimed_.push_back(saved);
    names_.emplace_back(own.name);
    if (is_skipped(own.name)) {
      if (!may_skip) problems_.push_back(fmt("{}: skipped, and so would be random", own.name));
      ++skipped;
      spare().add(own.name, own);
    } else if (saved == nullptr) {
      problems_.push_back(fmt("{}: {} in the model, and not in the file", own.name, sizes(own)));
    } else if (shape_of(*saved) != shape_of(own)) {
      problems_.push_back(fmt("{}: {} in the model, and {} in the file", own.name, sizes(own), sizes(*saved)));
    } else if (saved->dtype == own.dtype) {
      engine_array& renamed = renamed_.emplace_back(*saved);
      renamed.name = in_file_.find(own.name)->first.c_str();
      arrays_.push_back(&renamed);
    } else if (const auto numbers = own.dtype == ENGINE_DTYPE_F32 ? as_float32(*saved) : std::nullopt) {
      engine_array widened = own;
      widened.data = numbers->data();
      spare().add(own.name, widened);
    } else {
      problems_.push_back(fmt("{}: its elements are of another type in the file", own.name));
    }
  }

  void throw_problems(const fs::path& file) {
    for (const auto& [name, array] : unclaimed_) {
      // A model may use one weight where PyTorch has it under two names.
      const auto is_tied = [&, extra = array](const engine_array* used) {
        return shape_of(*used) == shape_of(*extra) && !identity_of(*extra).empty() &&
               identity_of(*used) == identity_of(*extra);
      };
      if (!is_skipped(name) && std::ranges::none_of(claimed_, is_tied))
        problems_.push_back(fmt("{}: {} in the file, and not in the model", name, sizes(*array)));
    }
    if (!idle_patterns_.empty()) {
      throw PluginFailure(ENGINE_INVALID,
                          fmt("'{}' matches none of the weights: {}.", idle_patterns_.front(), join(names_, ", ")),
                          "init.skip");
    }
    if (problems_.empty()) return;
    const size_t count = problems_.size();
    problems_.resize(std::min(count, most_listed));
    if (count > most_listed) problems_.push_back(fmt("and {} more", count - most_listed));
    throw PluginFailure(ENGINE_INVALID,
                        fmt("{} does not fit the model:\n  {}\nGive the layers the file's names and sizes or, to train "
                            "some afresh, list them in init.skip.",
                            file.string(), join(problems_, "\n  ")),
                        "init.weights");
  }

  void load_into(Model& model) {
    std::optional<SafetensorsReader> second;
    if (spare_) {
      spare_->commit({}, false);
      std::ranges::copy(second.emplace(spare_path_).arrays_under(""), std::back_inserter(arrays_));
      fs::remove(spare_path_);
    }
    arrays_.push_back(nullptr);
    model.load_weights({sizeof(engine_reader), arrays_.data()});
  }

  size_t total() const { return names_.size(); }
  size_t skipped = 0;

 private:
  bool is_skipped(const std::string& name) {
    const auto names_it = [&](const std::string& pattern) { return engine_sdk::names_weight(pattern, name); };
    std::erase_if(idle_patterns_, names_it);
    return std::ranges::any_of(patterns_, names_it);
  }

  SafetensorsWriter& spare() { return spare_ ? *spare_ : spare_.emplace(spare_path_); }

  fs::path spare_path_;
  std::optional<SafetensorsWriter> spare_;
  std::vector<std::string> patterns_;
  std::vector<std::string> idle_patterns_;
  std::map<std::string, const engine_array*> unclaimed_;
  std::map<std::string, const engine_array*> in_file_;  ///< also under the names of the weights that each is tied to
  std::map<std::string, std::vector<std::string>> ties_;
  std::vector<const engine_array*> claimed_;
  std::deque<engine_array> renamed_;
  std::vector<const engine_array*> arrays_;
  std::vector<std::string> names_;
  std::vector<std::string> problems_;
};

}  // namespace

std::unique_ptr<SafetensorsReader> open_weights(const fs::path& file) {
  try {
    if (fs::is_directory(file))
      throw std::runtime_error(fmt("{} is a folder. Name a .safetensors file, or run:ID:best", file.string()));
    return std::make_unique<SafetensorsReader>(file);
  } catch (const std::runtime_error& error) {
    throw PluginFailure(ENGINE_INVALID, fmt("{}.", error.what()), "init.weights");
  }
}

void load_initial_weights(const fs::path& file, Host& host, Model& model) {
  const auto saved = open_weights(file);
  const json::value& settings = member(host.experiment(), "init");
  WeightMatcher matching(*saved, member(settings, "skip"), fs::path(host.run().dir) / ".init.partial");
  ArrayVisitor first_look(host, [&](const engine_array& own) { matching.find_ties(own); });
  model.visit_weights(first_look);
  matching.share_ties();
  ArrayVisitor visitor(host,
                       [&](const engine_array& own) { matching.match(own, host.run().purpose == ENGINE_PURPOSE_FIT); });
  model.visit_weights(visitor);
  const std::string named = text_of(member(settings, "weights"));
  matching.throw_problems(named);
  matching.load_into(model);
  Host::log(fmt("Loaded {} of {} from {}.", matching.total() - matching.skipped, count_of(matching.total(), "weight"),
                named));
}

}  // namespace engine
