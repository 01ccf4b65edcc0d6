#include "compiler/codegen/cpu/tiles.h"

#include <array>
#include <string>

#include "absl/strings/str_cat.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"

namespace hone::codegen {
namespace {

// The 64 bytes that ldtilecfg reads.
llvm::Value* ConfigurationOf(const loop::TileShapes& shapes, llvm::Module& module) {
  constexpr size_t kBytesInRows = 16;
  constexpr size_t kRows = 48;
  std::array<uint8_t, 64> bytes = {/*palette=*/1};
  std::string name = "tiles";
  for (size_t tile = 0; const auto& [rows, words] : shapes) {
    bytes[kBytesInRows + 2 * tile] = static_cast<uint8_t>(4 * words);
    bytes[kRows + tile++] = static_cast<uint8_t>(rows);
    absl::StrAppend(&name, "_", rows, "x", words);
  }
  if (llvm::Value* known = module.getNamedGlobal(name)) return known;
  llvm::Constant* contents = llvm::ConstantDataArray::get(module.getContext(), bytes);
  return new llvm::GlobalVariable(module, contents->getType(), true,
                                  llvm::GlobalValue::PrivateLinkage, contents, name);
}

}  // namespace

// Loading one takes as long as a dozen products, so it is done only where the shapes change.
void TileEmitter::Configure(const loop::TileShapes& shapes) {
  llvm::Function* function = builder_.GetInsertBlock()->getParent();
  if (loaded_ == nullptr) {
    llvm::IRBuilder<> entry(&function->getEntryBlock(), function->getEntryBlock().begin());
    loaded_ = entry.CreateAlloca(entry.getPtrTy());
    entry.CreateStore(llvm::ConstantPointerNull::get(entry.getPtrTy()), loaded_);
  }
  llvm::Value* wanted = ConfigurationOf(shapes, *function->getParent());
  auto* load = llvm::BasicBlock::Create(builder_.getContext(), "configure", function);
  auto* after = llvm::BasicBlock::Create(builder_.getContext(), "configured", function);
  builder_.CreateCondBr(
      builder_.CreateICmpEQ(builder_.CreateLoad(builder_.getPtrTy(), loaded_), wanted), after,
      load);
  builder_.SetInsertPoint(load);
  builder_.CreateIntrinsic(llvm::Intrinsic::x86_ldtilecfg, {wanted});
  builder_.CreateStore(wanted, loaded_);
  builder_.CreateBr(after);
  builder_.SetInsertPoint(after);
}

void TileEmitter::Emit(const loop::TileInstruction& instruction, llvm::Value* address,
                       llvm::Value* row_bytes) {
  namespace id = llvm::Intrinsic;
  using enum loop::TileInstruction::Kind;
  const auto tile = [&](size_t i) -> llvm::Value* {
    return builder_.getInt8(instruction.tiles[i]);
  };
  if (instruction.kind == kConfigure) {
    Configure(instruction.shapes);
  } else if (instruction.kind == kZero) {
    builder_.CreateIntrinsic(id::x86_tilezero, {tile(0)});
  } else if (instruction.kind == kMultiply) {
    id::ID product = id::x86_tdpbf16ps;
    if (!IsFloat(instruction.row_element))
      product = IsSigned(instruction.row_element) ? id::x86_tdpbsud : id::x86_tdpbusd;
    builder_.CreateIntrinsic(product, {tile(0), tile(1), tile(2)});
  } else {
    builder_.CreateIntrinsic(instruction.kind == kLoad ? id::x86_tileloadd64 : id::x86_tilestored64,
                             {tile(0), address, row_bytes});
  }
}

void TileEmitter::EndTask() {
  if (loaded_ != nullptr) builder_.CreateIntrinsic(llvm::Intrinsic::x86_tilerelease, {});
}

}  // namespace hone::codegen
