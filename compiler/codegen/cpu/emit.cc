#include "compiler/codegen/cpu/emit.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "compiler/codegen/cpu/phase.h"
#include "compiler/loop/expand.h"
#include "compiler/loop/prefetch_epilogues.h"
#include "compiler/loop/verify.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Scalar.h"
#include "support/status.h"

namespace hone::codegen {
namespace {

bool IsArm(const Target& target) { return target.architecture == Architecture::kArm64; }

std::string FeatureList(const Target& target) {
  std::string list;
  for (const std::string& feature : target.InstructionSets())
    absl::StrAppend(&list, ",+", feature == kWideSveFeature ? "sve" : feature);
  // Otherwise each broadcast takes a multiplier's turn.
  if (target.Has(kWideSveFeature)) list += ",-no-sve-fp-ld1r";
  return list.empty() ? list : list.substr(1);
}

// The instructions are the target's features alone, which are what the runtime checks for. The
// CPU's name only tunes the code.
absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> MakeMachine(const Target& target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  const llvm::Triple triple(IsArm(target) ? "aarch64-unknown-linux-gnu"
                                          : "x86_64-unknown-linux-gnu");
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(triple, error);
  if (back_end == nullptr) return BugError(error);
  return std::unique_ptr<llvm::TargetMachine>(
      back_end->createTargetMachine(triple, IsArm(target) ? "generic" : "x86-64",
                                    FeatureList(target), llvm::TargetOptions(), llvm::Reloc::PIC_));
}

void SetAttributes(llvm::Function& function, const Target& target) {
  function.addFnAttr(llvm::Attribute::NoUnwind);
  function.addFnAttr("tune-cpu", target.cpu.starts_with("aarch64") ? "generic" : target.cpu);
  if (target.Has(kWideSveFeature))  // In units of 128 bits.
    function.addFnAttr(llvm::Attribute::getWithVScaleRangeArgs(function.getContext(), 2, 2));
  if (IsArm(target)) return;
  // Otherwise LLVM splits 512-bit vectors on the CPUs that once slowed down for them.
  const std::string bits = absl::StrCat(8 * target.vector_bytes);
  function.addFnAttr("prefer-vector-width", bits);
  function.addFnAttr("min-legal-vector-width", bits);
}

// Matrix instructions leave few slots for anything else, and in LLVM's model of Neoverse V2 a load
// of two vectors takes three.
void KeepLoadsSingle(llvm::Module& module, const Target& target) {
  const auto is_matrix = [](const llvm::Function& f) { return f.getName().contains("mmla"); };
  if (target.cpu != "neoverse-v2" || std::ranges::none_of(module, is_matrix)) return;
  for (llvm::Function& function : module) {
    if (!function.isDeclaration())
      function.addFnAttr("target-features", FeatureList(target) + ",+disable-ldp");
  }
}

// Adding a power of two so large that the sum has no fraction rounds to the nearest even integer.
llvm::Value* RoundByAdding(llvm::IRBuilder<>& builder, llvm::Intrinsic::ID mode, llvm::Value* x) {
  const auto like = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  llvm::Value* limit = like(std::ldexp(1, x->getType()->getFPMantissaWidth() - 1));
  llvm::Value* magnitude = builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  llvm::Value* rounded =
      builder.CreateCopySign(builder.CreateFSub(builder.CreateFAdd(magnitude, limit), limit), x);
  if (mode != llvm::Intrinsic::roundeven) {
    const bool down = mode == llvm::Intrinsic::floor;
    llvm::Value* passed =
        builder.CreateFCmp(down ? llvm::CmpInst::FCMP_OGT : llvm::CmpInst::FCMP_OLT, rounded, x);
    llvm::Value* step = builder.CreateSelect(passed, like(down ? -1 : 1), like(0));
    rounded = builder.CreateCopySign(builder.CreateFAdd(rounded, step), x);
  }
  return builder.CreateSelect(builder.CreateFCmpOLT(magnitude, limit), rounded, x);
}

// Before SSE4.1 no instruction rounds, and LLVM would call the math library.
void ExpandRounding(llvm::Module& module) {
  namespace id = llvm::Intrinsic;
  for (llvm::Function& function : module) {
    const id::ID mode = function.getIntrinsicID();
    if (mode != id::floor && mode != id::ceil && mode != id::roundeven) continue;
    while (!function.use_empty()) {
      auto* call = llvm::cast<llvm::CallInst>(function.user_back());
      llvm::IRBuilder<> builder(call);
      call->replaceAllUsesWith(RoundByAdding(builder, mode, call->getArgOperand(0)));
      call->eraseFromParent();
    }
  }
}

// The vectors and the unrolling are ours, so a few passes are enough.
void Optimize(llvm::Module& module, const llvm::TargetMachine& machine) {
  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  passes.add(llvm::createSROAPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createDeadCodeEliminationPass());
  passes.run(module);
}

}  // namespace

std::string PhaseSymbol(std::string_view name, int phase) {
  return absl::StrCat(name, "_phase", phase);
}

absl::StatusOr<std::string> EmitKernel(const loop::Kernel& kernel, const Target& target,
                                       std::string_view name, CodeForm form) {
  HONE_RETURN_IF_ERROR(loop::Verify(kernel));
  const loop::Kernel expanded =
      loop::PrefetchEpilogues(loop::Expand(loop::ChooseInstructions(kernel, target)), target);
  HONE_ASSIGN_OR_RETURN(const std::unique_ptr<llvm::TargetMachine> machine, MakeMachine(target));

  llvm::LLVMContext context;
  context.setDiscardValueNames(form != CodeForm::kLlvm);
  llvm::Module module(name, context);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (int phase = 0; phase < std::ssize(expanded.phases); ++phase) {
    AddPhaseFunction(expanded, expanded.phases[phase], target, PhaseSymbol(name, phase), module);
  }
  if (!IsArm(target) && !target.Has("sse4.1")) ExpandRounding(module);
  for (llvm::Function& function : module) {
    if (!function.isDeclaration()) SetAttributes(function, target);
  }
  KeepLoadsSingle(module, target);

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (llvm::verifyModule(module, &stream)) return BugError("bad LLVM IR: ", std::string(output));
  Optimize(module, *machine);
  if (form == CodeForm::kLlvm) {
    module.print(stream, nullptr);
    return std::string(output);
  }
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   form == CodeForm::kObject
                                       ? llvm::CodeGenFileType::ObjectFile
                                       : llvm::CodeGenFileType::AssemblyFile)) {
    return BugError("LLVM cannot write this kind of file");
  }
  passes.run(module);
  return std::string(output);
}

}  // namespace hone::codegen
