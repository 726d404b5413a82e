#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace engine {

/// Without the spaces of any script at its ends.
std::string_view without_padding(std::string_view text);

/// Case-folded and in NFKD, for comparing.
std::string folded(std::string_view text);

/// Finds columns, classes and categories as people write them: exactly or, failing that, in another letter case or
/// Unicode form, with a full stop after it or, for a number, with other digits (1.0 for 1).
class Names {
 public:
  explicit Names(const std::vector<std::string>& names);

  /// Nothing if it is none of them, or could be several.
  std::optional<size_t> find(std::string_view text) const;
  /// Equal for two spellings of one name.
  static std::string loosely(std::string_view text);

 private:
  std::map<std::string, size_t, std::less<>> exact_;
  std::map<std::string, std::optional<size_t>> loose_;
};

/// "'a', 'b' and 3 more".
std::string some_of(const std::vector<std::string>& names);

}  // namespace engine
