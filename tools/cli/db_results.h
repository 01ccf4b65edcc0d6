// What `hone db` prints.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/database/inventory.h"

namespace hone::cli {

std::string InventoryTable(std::span<const InventoryEntry> entries);
std::string InventoryJson(std::span<const InventoryEntry> entries);
// The entries are one workload's.
std::string DescribeSchedules(std::span<const InventoryEntry> entries);

}  // namespace hone::cli
