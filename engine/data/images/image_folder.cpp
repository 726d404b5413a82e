#include "data/images/image_folder.hpp"

#include <engine_sdk/abi.h>

#include <set>

#include "data/images/image.hpp"
#include "data/images/image_field.hpp"
#include "data/names.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"

namespace engine {
namespace {

bool is_other_image(const fs::path& file) {
  static const std::set<std::string> kinds{".avif", ".bmp", ".gif", ".heic", ".pgm", ".ppm", ".tif", ".tiff", ".webp"};
  return kinds.contains(extension_of(file));
}

class ImageFolder final : public Source {
 public:
  ImageFolder(const fs::path& path, const ReadOptions& reading)
      : path_(path), root_(fs::is_directory(path) ? path : path.parent_path()), reading_(reading) {
    if (fs::is_directory(path)) {
      std::vector<fs::path> ancestors;
      gather("", ancestors);
    } else {
      files_.push_back(path.filename());
    }
    if (!files_.empty()) return;
    throw UsageError(fmt("{} holds no PNG or JPEG images, .npy files or IDX files.{}", path_,
                         unreadable_.empty() ? " For a table or an .npz file, name the file itself."
                                             : fmt(" Convert {} to PNG.", some_of(unreadable_))));
  }

  std::string stamp() const override {
    std::string stamps = join(unreadable_, "\n");
    for (const auto& file : files_) stamps += file + file_stamp(root_ / file);
    return sha256(stamps);
  }

  bool is_sorted() const override { return true; }

  Preprocessing learn(const Partition& /*partition*/, Decoding& decoding) override {
    std::set<std::string> classes;
    for (const auto& file : files_) classes.insert(class_of(file));
    classes.erase("");
    Preprocessing preprocessing{.classes = std::ssize(classes), .class_names = {classes.begin(), classes.end()}};
    if (const auto train = Names(preprocessing.class_names).find("train")) {
      const std::string& name = preprocessing.class_names[*train];
      const bool holds_classes = std::ranges::all_of(
          files_, [&](const std::string& file) { return class_of(file) != name || std::ranges::count(file, '/') > 1; });
      if (holds_classes || Names(preprocessing.class_names).find("test")) {
        throw UsageError(
            fmt("the folders in {} are splits ({}), and not classes. Name one each in data.source, "
                "data.validation and data.test.",
                path_, some_of(preprocessing.class_names)));
      }
    }
    if (!classes.empty()) preprocessing.target = Field{"target", ENGINE_DTYPE_I64};
    ImageSurvey survey(reading_);
    for (size_t index = 0; index < files_.size(); ++index) {
      if (classes.empty() || !class_of(files_[index]).empty()) survey.add(root_ / files_[index]);
      decoding.progress(index, files_.size());
    }
    preprocessing.inputs = {survey.field("input")};
    return preprocessing;
  }

  void decode(Part /*part*/, const Preprocessing& preprocessing, bool to_predict, Decoding& decoding) override {
    if (preprocessing.inputs.size() > 1)
      throw UsageError(fmt("the model takes {} inputs, and {} gives one.", preprocessing.inputs.size(), path_));
    const Field& field = preprocessing.inputs.front();
    check_takes_images(field, path_);
    ArrayWriter& images = decoding.add(field);
    std::vector<std::string> files = files_;
    if (to_predict) {
      ArrayWriter& keys = decoding.add_keys({"file"});
      for (const auto& file : files) keys.write(file + '\0');
    } else if (preprocessing.target) {
      write_classes(files, preprocessing, decoding.add(*preprocessing.target), decoding);
    }
    for (size_t index = 0; index < files.size(); ++index) {
      images.write(image_row(root_ / files[index], field));
      decoding.progress(index, files.size());
    }
    if (!unreadable_.empty())
      decoding.warn(fmt("{}: only PNG and JPEG are read, which leaves out {}.", path_, some_of(unreadable_)));
  }

 private:
  static std::string class_of(const std::string& file) {
    const size_t slash = file.find('/');
    return slash == std::string::npos ? "" : valid_utf8(file.substr(0, slash));
  }

  /// Follows links, as ImageFolder does, but not round in a circle.
  void gather(const fs::path& inside, std::vector<fs::path>& ancestors) {
    const fs::path real = fs::canonical(root_ / inside);
    if (std::ranges::count(ancestors, real) > 0) return;
    ancestors.push_back(real);
    for (const auto& entry : visible_entries(real)) {
      const fs::path name = inside / entry.path().filename();
      if (entry.is_directory()) {
        gather(name, ancestors);
      } else if (has_image_name(name)) {
        files_.push_back(name);
      } else if (is_other_image(name)) {
        unreadable_.push_back(name);
      }
    }
    ancestors.pop_back();
  }

  /// Takes out of `files` those that have no class.
  void write_classes(std::vector<std::string>& files, const Preprocessing& preprocessing, ArrayWriter& targets,
                     Decoding& decoding) const {
    const auto loose = std::ranges::stable_partition(files, [](const auto& file) { return !class_of(file).empty(); });
    if (preprocessing.classes == 0 || loose.size() == files.size())
      throw UsageError(
          fmt("{} has no targets of the kind that the model learnt. Images need a folder for each class.", path_));
    if (!loose.empty())
      decoding.warn(
          fmt("{}: in no class's folder, and so left out: {}.", path_, some_of({loose.begin(), loose.end()})));
    files.erase(loose.begin(), loose.end());

    std::vector<std::string> names = preprocessing.class_names;
    while (std::ssize(names) < preprocessing.classes) names.push_back(std::to_string(names.size()));
    const Names classes(names);
    for (const auto& file : files) {
      const auto number = classes.find(class_of(file));
      if (!number) {
        throw UsageError(
            fmt("{} has the class '{}', and those of the training data are {}. Rename or remove its folder.", path_,
                class_of(file), some_of(names)));
      }
      targets.write_class(static_cast<int64_t>(*number));
    }
  }

  std::string path_;
  fs::path root_;
  const ReadOptions& reading_;
  std::vector<std::string> files_;  ///< from root_, in order
  std::vector<std::string> unreadable_;
};

}  // namespace

std::unique_ptr<Source> open_images(const fs::path& path, const ReadOptions& reading) {
  return std::make_unique<ImageFolder>(path, reading);
}

bool holds_images(const fs::path& folder) {
  return std::ranges::any_of(visible_entries(folder), [](const fs::directory_entry& entry) {
    return entry.is_directory() ? std::ranges::any_of(visible_entries(entry), has_image_name) : has_image_name(entry);
  });
}

}  // namespace engine
