#pragma once

#include "launch/children.hpp"

namespace engine {

/// Notices that the engine's programs have been replaced under a running supervisor.
class Installation {
 public:
  Installation(Loop& loop, Children& children);

  /// A worker that was started now might be of another version, or half copied.
  bool has_changed() const;
  /// Resumes once another is in place, whole and at rest.
  Task<> until_replaced();

 private:
  Task<bool> starts();

  Loop& loop_;
  Children& children_;
  std::string first_stamp_;
};

}  // namespace engine
