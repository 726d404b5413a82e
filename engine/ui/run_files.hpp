#pragma once

#include "os/fd.hpp"
#include "text/json.hpp"

// What the page is shown of a run's folder. `run` is as `show` gives it. Every call blocks.
namespace engine::ui {

/// `stamp`, and unless that is `known_stamp`, the `text` of the log's end and whether that is the `whole`.
json::object log_of(const json::value& run, const std::string& known_stamp);

/// `files`, each with its `path`, `size`, `stamp` and whether it `is_image`; and whether those are the `whole`.
json::object files_of(const json::value& run);

/// An `image`, as a data: address; or the beginning of its `text`; or neither. Nothing outside the folder is given.
json::object file_of(const json::value& run, const std::string& path);

}  // namespace engine::ui
