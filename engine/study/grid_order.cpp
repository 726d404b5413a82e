#include "study/grid_order.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace engine {
namespace {

constexpr std::array lengths{"epochs",           "max_epochs", "n_epochs", "num_epochs",
                             "num_train_epochs", "max_steps",  "steps"};
constexpr std::array batch_sizes{"batch_size", "batch", "bs", "train_batch_size", "per_device_train_batch_size"};

}  // namespace

bool runs_whole_grid(const SweepConfig& config) {
  const SweepSettings& settings = config.settings();
  return settings.method == search::Method::grid && config.size() && config.planned() == config.size() &&
         !settings.prunes() && !settings.epochs && config.starts().empty() && !settings.time && !settings.target;
}

std::vector<search::Lead> longest_first(const std::vector<Axis>& axes) {
  std::vector<search::Lead> leads;
  for (size_t index = 0; index < axes.size(); ++index) {
    const Axis& axis = axes[index];
    std::string name = axis.key.substr(axis.key.rfind('.') + 1);
    std::ranges::replace(name, '-', '_');
    const bool is_length = std::ranges::count(lengths, name) > 0;
    if (!is_length && std::ranges::count(batch_sizes, name) == 0) continue;
    if (!axis.dimension.conditions.empty() || !std::ranges::all_of(axis.values, &json::value::is_number)) continue;
    search::Lead lead{index, std::vector<int64_t>(static_cast<size_t>(axis.dimension.levels()))};
    std::iota(lead.levels.begin(), lead.levels.end(), 0);
    std::ranges::stable_sort(lead.levels, {}, [&](int64_t level) {
      return axis.value_at(axis.dimension.at_level(level)).to_number<double>() * (is_length ? -1 : 1);
    });
    leads.insert(is_length ? leads.begin() : leads.end(), std::move(lead));
  }
  return leads;
}

}  // namespace engine
