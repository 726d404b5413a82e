#pragma once

#include "text/json.hpp"

namespace engine::cli {

/// A point's mean, with its spread if it has several runs.
std::string mean_text(const json::value& point, int digits = 4);

/// A sweep as `show` gives it: how it stands, its best points, and which parameters mattered.
void print_sweep(const json::value& sweep);

/// A table of some of its points, of which there must be one.
void print_points(const json::value& sweep, const json::value& points);
/// Says so if the winner is within the noise of the runner-up.
void print_noise(const json::value& sweep);

}  // namespace engine::cli
