#pragma once

#include <memory>

#include "data/cache.hpp"
#include "data/settings.hpp"

namespace engine {

/// Some sources hold several splits, as an IDX folder does.
enum class Part { train, validation, test };

/// Data as a person has it. Its methods throw a UsageError that names the file, the cause and the remedy.
class Source {
 public:
  virtual ~Source() = default;

  /// Changes whenever its files do.
  virtual std::string stamp() const = 0;
  virtual bool has(Part part) const { return part == Part::train; }
  /// Its rows come class by class, so they are shuffled unless the experiment says otherwise.
  virtual bool is_sorted() const { return false; }
  /// What it learns depends on which rows are for training.
  virtual bool learns_from_rows() const { return false; }

  virtual Preprocessing learn(const Partition& partition, Decoding& decoding) = 0;
  /// Adds the preprocessing's inputs, in order, and then either its target or, for prediction, any keys.
  virtual void decode(Part part, const Preprocessing& preprocessing, bool to_predict, Decoding& decoding) = 0;
};

/// `path` may be a known name. Only for the main source can data.target name another file.
std::unique_ptr<Source> open_source(const std::string& path, const ReadOptions& reading, bool is_main,
                                    const Notify& notify);

/// In lower case, and without a final .gz: ".csv".
std::string extension_of(const fs::path& path);
/// A folder's entries by name, without those that file managers and archivers leave.
std::vector<fs::directory_entry> visible_entries(const fs::path& folder);

}  // namespace engine
