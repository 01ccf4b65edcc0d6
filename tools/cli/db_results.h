// What `hone db` prints.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/database/inventory.h"
#include "support/description.h"

namespace hone::cli {

Description DescribeInventory(std::span<const autotuner::InventoryEntry> entries);
// The entries are one workload's.
std::string DescribeSchedules(std::span<const autotuner::InventoryEntry> entries);

}  // namespace hone::cli
