// A model of AMX, from the instruction pages of Intel's Software Developer's Manual, volume 2.
// It decodes and runs each tile instruction that the processor refuses.
#pragma once

namespace hone {

// For one thread. A processor that has AMX runs the instructions itself.
void ModelTiles();
bool HasConfiguredTiles();

}  // namespace hone
