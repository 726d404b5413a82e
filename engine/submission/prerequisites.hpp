#pragma once

#include "sweeps/lookup.hpp"

// What an experiment has to wait for: the runs in its `after`, and those whose files it uses.
namespace engine {

/// Names whose meaning is settled, with their ids. That of another file in the submission is "".
using KnownNames = std::map<std::string, std::string>;

KnownNames names_of(const Prerequisites& prerequisites);

/// The documents' indices, each after those that it names. Throws a UsageError if they wait for one another.
std::vector<size_t> dependency_order(std::vector<Document>& documents);

/// Takes `after` out of the document, and puts a path in place of each reference to a run that has ended.
Task<Prerequisites> find_prerequisites(Loop& loop, Lookup& lookup, Document& document, fs::path callers_directory,
                                       KnownNames known);

}  // namespace engine
