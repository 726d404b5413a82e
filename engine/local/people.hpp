#pragma once

#include "devices/inventory.hpp"
#include "scheduler/snapshot.hpp"
#include "sharing/shared_folder.hpp"

// Between the shared folder's entries and the scheduler's terms.
namespace engine {

/// `slack` is what others may take of each device, and of the host, before they take from its budget.
scheduler::Sharing sharing_of(const sharing::SharedFolder& folder, const Inventory& inventory, std::vector<Bytes> slack,
                              Bytes host_slack);

sharing::Demand demand_for(const scheduler::Wish& wish, const Inventory& inventory);

}  // namespace engine
