#include "os/project.hpp"

namespace engine {
namespace {

fs::path without_links(const fs::path& folder) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(folder, error);
  return ((error ? folder : real) / "").lexically_normal().parent_path();
}

}  // namespace

std::optional<fs::path> git_root(const fs::path& folder) {
  for (fs::path above = without_links(folder); above.has_relative_path(); above = above.parent_path()) {
    if (std::error_code ignored; fs::exists(above / ".git", ignored)) return above;
  }
  return std::nullopt;
}

fs::path project_of(const fs::path& folder) { return git_root(folder).value_or(without_links(folder)); }

}  // namespace engine
