#pragma once

#include "data/tables/table.hpp"

namespace engine {

/// Decides what each column is, and learns scales and categories from the training rows alone.
Preprocessing learn_table(Table& table, const ReadOptions& reading, const Partition& partition, Decoding& decoding);

/// The file that a cell of an image column names, from the table's folder. Throws if there is none.
fs::path image_in(const Table& table, const Record& row, size_t column);

}  // namespace engine
