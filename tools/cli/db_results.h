// What `hone db` prints.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "autotuner/database/inventory.h"

namespace hone {

std::string InventoryTable(std::span<const InventoryEntry> entries);
std::string InventoryJson(std::span<const InventoryEntry> entries);
// The entries are one workload's.
std::string DescribeSchedules(std::span<const InventoryEntry> entries);

std::string CountsJson(const std::vector<std::pair<std::string, int64_t>>& counts);

}  // namespace hone
