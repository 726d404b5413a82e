#pragma once

#include "cli/verb.hpp"
#include "experiment/document.hpp"

// An experiment that is typed, in place of a file.
namespace engine::cli {

/// One that runs these words in the current folder, and is named for its script.
Document experiment_for(const std::vector<std::string>& command);

/// --name, --sweep, --trials, --monitor, --mode and --pruner.
void apply_shorthands(Document& document, const Arguments& arguments);

/// For --sweep: a grid where the budget covers one, and otherwise TPE. Call it when all keys are set.
void choose_method(Document& document, const Arguments& arguments);

}  // namespace engine::cli
