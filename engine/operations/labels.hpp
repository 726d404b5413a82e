#pragma once

#include "sweeps/lookup.hpp"

namespace engine {

/// The part of `engine set` that can change at any time: name, tags, note and priority.
class Labels {
 public:
  /// Takes its own out of `assignments`. Throws a UsageError if one is wrong.
  explicit Labels(std::vector<std::string>& assignments);

  /// A sweep's trials take all but its note. Throws a UsageError, and changes nothing, if they do not suit.
  void check(const Targets& targets) const;
  Task<> apply(Runs& runs, Sweeps& sweeps, Targets targets) const;

 private:
  struct TagChange {
    std::string sign;  ///< "", "+" or "-"
    std::vector<std::string> tags;
  };

  /// For a trial of the sweep that is changed, `inherited` is the tags that the sweep had. It keeps its own, and its
  /// note.
  template <class Record>
  void change(Record& record, json::object& experiment, const std::vector<std::string>* inherited) const;

  std::optional<std::string> name_;
  std::optional<std::string> note_;
  std::optional<int64_t> priority_;
  std::vector<TagChange> tags_;
  std::vector<std::string> typed_;
};

}  // namespace engine
