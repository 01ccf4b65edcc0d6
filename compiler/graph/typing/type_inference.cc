// Unification, in one pass over each function, callees first. An operator or a projection whose
// operand is still unknown waits, and is tried again when the function, and then the module, ends.
#include "compiler/graph/typing/type_inference.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/overload.h"
#include "absl/strings/str_join.h"
#include "compiler/graph/text/spelling.h"
#include "compiler/graph/typing/elaboration.h"
#include "compiler/graph/typing/patterns.h"
#include "compiler/graph/typing/unifier.h"
#include "support/status.h"

namespace hone {
namespace {

using Kind = Type::Kind;

struct Site {
  int function;
  ValueId value;
};

// A tensor that was declared with `?`, and is taken as unknown so that it may get real sizes.
struct OpenDeclaration {
  Site site;
  Type unknown;
  Type declared;
};

std::vector<int> CalleesFirst(const Module& module, const ModuleIndex& index) {
  std::vector<int> order;
  std::vector<bool> is_seen(module.functions.size());
  std::vector<Site> stack;
  for (int root = 0; root < std::ssize(module.functions); ++root) {
    if (!is_seen[root]) stack.push_back({root, 0});
    is_seen[root] = true;
    while (!stack.empty()) {
      const auto [function, value] = stack.back();
      if (stack.back().value++ == module.functions[function].size()) {
        order.push_back(function);
        stack.pop_back();
      } else if (const auto* global = module.functions[function][value].As<GlobalNode>()) {
        const int callee = index.PositionOf(global->name);
        if (callee < 0 || is_seen[callee]) continue;
        is_seen[callee] = true;
        stack.push_back({callee, 0});
      }
    }
  }
  return order;
}

void ForEachUnknown(const Type& type, absl::FunctionRef<void(const Type&)> visit) {
  if (type.IsUnknown()) visit(type);
  if (!type.Holds(Kind::kUnknown)) return;
  for (const Type& field : type.fields()) ForEachUnknown(field, visit);
}

// Of two types that agree, with `?` wherever either has one.
Type Join(const Type& a, const Type& b) {
  if (!b.HasOpenSize() || a.kind() != b.kind()) return a;
  size_t next = 0;
  if (!a.IsTensor())
    return a.MapFields([&](const Type& field) { return Join(field, b.fields()[next++]); });
  Shape shape = a.shape();
  for (int64_t& size : shape) size = std::min(size, b.shape()[next++]);
  return Type::Tensor(a.dtype(), shape);
}

// Branches may differ in a size that their result is declared to leave open.
bool Covers(const Type& declared, const Type& branch) {
  return declared.HasOpenSize() && declared.IsTensors() && Matches(branch, declared);
}

class Inference {
 public:
  Inference(Module module, CallRule rule, const DraftContext& context, bool closes_sizes)
      : module_(std::move(module)),
        index_(module_),
        rule_(rule),
        context_(context),
        closes_sizes_(closes_sizes),
        types_(/*is_gradual=*/!closes_sizes) {}

  absl::StatusOr<Module> Run() && {
    for (int function = 0; function < std::ssize(module_.functions); ++function) {
      elaborations_.emplace_back(module_.functions[function], context_);
      for (site_ = {function, 0}; site_.value < module_.functions[function].size(); ++site_.value) {
        HONE_RETURN_IF_ERROR(Locate(Declare()));
      }
    }
    is_settled_.resize(module_.functions.size());
    for (const int function : CalleesFirst(module_, index_))
      HONE_RETURN_IF_ERROR(InferFunction(function));
    HONE_RETURN_IF_ERROR(SolveTheRest());

    Module typed{.data_types = module_.data_types};
    for (int function = 0; function < std::ssize(module_.functions); ++function) {
      for (site_ = {function, 0}; site_.value < module_.functions[function].size(); ++site_.value) {
        HONE_RETURN_IF_ERROR(Locate(Settle()));
      }
      HONE_ASSIGN_OR_RETURN(typed.functions.emplace_back(), elaborations_[function].Finish());
    }
    return typed;
  }

 private:
  Function& function() { return module_.functions[site_.function]; }
  Binding& binding() { return function().bindings[site_.value]; }

  absl::Status Locate(const absl::Status& status) {
    const absl::Status& cause = types_.status().ok() ? status : types_.status();
    if (cause.ok()) return cause;
    if (context_.locate) return context_.locate(site_.function, site_.value, cause);
    return At(absl::StrCat("binding ", site_.value, " of @", SpellName(function().name)), cause);
  }

  // Gives each of the type's unknowns a number.
  Type Declare(const Type& type, absl::Status& status) {
    if (type.IsUnknown()) return types_.Fresh();
    if (type.kind() == Kind::kData) {
      const DataDefinition* data = module_.FindData(type.name());
      const size_t count = data == nullptr ? 0 : data->variables.size();
      if (count != type.fields().size()) {
        status.Update(InvalidError(type.name(), " takes ", count, " type arguments, not ",
                                   type.fields().size()));
      }
    }
    if (type.IsTensor()) status.Update(type.Check());
    const bool is_input = function().name == "main" && binding().As<ParameterNode>() != nullptr;
    if (type.IsTensor() && type.HasOpenSize() && closes_sizes_ && !is_input) {
      return open_.emplace_back(site_, types_.Fresh(), type).unknown;
    }
    return type.MapFields([&](const Type& field) { return Declare(field, status); });
  }

  absl::Status Declare() {
    absl::Status status = binding().type.IsTensor() ? absl::OkStatus() : binding().type.Check();
    if (status.ok()) binding().type = Declare(binding().type, status);
    if (IsMissing(site_.value)) {
      const std::string& number = binding().As<DraftNode>()->name;
      status.Update(Expect("the constant", binding().type,
                           missing_.try_emplace(number, binding().type).first->second));
    }
    return status;
  }

  Type SignatureOf(const Function& global) {
    std::vector<Type> parameters;
    for (const Binding& parameter : global.parameters()) parameters.push_back(parameter.type);
    return types_.Resolve(
        Type::FunctionOf(std::move(parameters), global.result_type(), global.type_variables));
  }

  absl::Status InferFunction(int number) {
    std::vector<Site> waiting;
    bool is_alone = true;
    const size_t open_count =
        std::ranges::count(open_, number, [](const OpenDeclaration& o) { return o.site.function; });
    for (site_ = {number, 0}; site_.value < function().size(); ++site_.value) {
      const absl::StatusOr<bool> is_done = Infer();
      HONE_RETURN_IF_ERROR(Locate(is_done.status()));
      if (!*is_done) waiting.push_back(site_);
      if (const auto* global = binding().As<GlobalNode>()) {
        const int callee = index_.PositionOf(global->name);
        is_alone &= callee == number || is_settled_[callee];
      }
    }
    HONE_RETURN_IF_ERROR(Retry(waiting));
    Function& global = module_.functions[number];
    if (is_alone && waiting.empty() && open_count == 0 && global.name != "main") Generalize(global);
    is_settled_[number] = !SignatureOf(global).Holds(Kind::kUnknown);
    waiting_.insert(waiting_.end(), waiting.begin(), waiting.end());
    return absl::OkStatus();
  }

  void Generalize(Function& global) {
    ForEachUnknown(SignatureOf(global), [&](const Type& unknown) {
      if (!types_.Resolve(unknown).IsUnknown()) return;
      std::string name = absl::StrCat("T", global.type_variables.size());
      while (std::ranges::count(global.type_variables, name) != 0 ||
             module_.FindData(name) != nullptr)
        name += '_';
      types_.Unify(unknown, Type::Variable(name));
      global.type_variables.push_back(std::move(name));
    });
  }

  absl::Status Retry(std::vector<Site>& waiting) {
    for (size_t before = 0; before != waiting.size();) {
      before = waiting.size();
      for (const Site& site : std::exchange(waiting, {})) {
        site_ = site;
        const absl::StatusOr<bool> is_done = Infer();
        HONE_RETURN_IF_ERROR(Locate(is_done.status()));
        if (!*is_done) waiting.push_back(site);
      }
    }
    return absl::OkStatus();
  }

  absl::Status SolveTheRest() {
    HONE_RETURN_IF_ERROR(Retry(waiting_));
    for (const auto& [site, unknown, declared] : open_) {
      const bool was_unknown = types_.Resolve(unknown).IsUnknown();
      site_ = site;
      if (!Matches(types_.Resolve(unknown), declared))
        HONE_RETURN_IF_ERROR(Locate(ExpectDeclared(unknown, declared)));
      if (was_unknown) HONE_RETURN_IF_ERROR(Retry(waiting_));
    }
    guesses_ = true;
    HONE_RETURN_IF_ERROR(Retry(waiting_));
    if (waiting_.empty()) return absl::OkStatus();
    site_ = waiting_.front();
    return Locate(InvalidError(
        "the type of an operand cannot be inferred; declare the parameter that it comes from"));
  }

  absl::Status Settle() {
    ForEachUnknown(types_.Resolve(binding().type),
                   [&](const Type& unknown) { types_.Unify(unknown, Type()); });
    const Type& type = binding().type = types_.Resolve(binding().type);
    if (IsMissing(site_.value) && (!type.IsTensor() || type.HasOpenSize())) {
      return InvalidError("the type of this constant cannot be inferred; export the metadata too");
    }
    return absl::OkStatus();
  }

  bool IsMissing(ValueId value) {
    return IsDraft(function()[value], DraftNode::Kind::kMissingConstant);
  }

  absl::Status Expect(std::string_view what, const Type& actual, const Type& expected) {
    if (types_.Unify(actual, expected)) return absl::OkStatus();
    return InvalidError(what, " must be ", ToString(types_.Resolve(expected)), ", not ",
                        ToString(types_.Resolve(actual)));
  }

  absl::Status ExpectDeclared(const Type& actual, const Type& declared) {
    if (types_.Unify(actual, declared)) return absl::OkStatus();
    return InvalidError("the type is declared as ", ToString(types_.Resolve(declared)),
                        ", but the value is ", ToString(types_.Resolve(actual)));
  }

  Type Operand(size_t index) {
    return types_.Instantiate(types_.Resolve(function()[binding().operands[index]].type));
  }

  std::vector<Type> Operands(size_t first = 0) {
    std::vector<Type> operands;
    for (size_t i = first; i < binding().operands.size(); ++i) operands.push_back(Operand(i));
    return operands;
  }

  absl::StatusOr<bool> Yield(const Type& type) {
    if (!type.IsTensor()) HONE_RETURN_IF_ERROR(type.Check());
    const Type declared = types_.Instantiate(binding().type);
    const bool is_ascription = IsDraft(binding(), DraftNode::Kind::kAscription);
    HONE_RETURN_IF_ERROR(is_ascription ? ExpectDeclared(type, declared)
                                       : Expect("the result", type, declared));
    binding().type = types_.Resolve(declared);
    return true;
  }

  // False if it has to wait.
  absl::StatusOr<bool> Infer() {
    using Result = absl::StatusOr<bool>;
    return std::visit(
        absl::Overload{[&](const ConstantNode& node) { return Yield(Type::Of(node.value)); },
                       [&](CallNode& node) { return InferCall(node); },
                       [&](const TupleNode&) { return Yield(Type::Tuple(Operands())); },
                       [&](const ProjectionNode& node) { return InferProjection(node.index); },
                       [&](const OpenNode& node) { return InferOpen(node); },
                       [&](const CloseNode&) { return InferClose(); },
                       [&](const BranchNode& node) { return InferBranch(node.kind); },
                       [&](const GlobalNode& node) -> Result {
                         const int callee = index_.PositionOf(node.name);
                         if (callee < 0)
                           return InvalidError("@", SpellName(node.name), " is not defined");
                         return Yield(types_.Instantiate(SignatureOf(module_.functions[callee])));
                       },
                       [&](const ApplyNode&) {
                         return InferApplication(Operand(0), Operands(1), "the function");
                       },
                       [&](const ConstructNode& node) -> Result {
                         HONE_ASSIGN_OR_RETURN(const Type type, ConstructorType(node.constructor));
                         return InferApplication(type, Operands(), node.constructor);
                       },
                       [&](const ReferenceNode& node) { return InferReference(node.action); },
                       [&](const DraftNode& node) -> Result {
                         if (node.kind == DraftNode::Kind::kForeignCall)
                           return InferForeignCall(node.name, node.attributes);
                         return node.kind == DraftNode::Kind::kAscription ? Yield(Operand(0))
                                                                          : true;
                       },
                       [](const auto&) -> Result { return true; }},
        binding().node);
  }

  void GuessMissingOperands(const CallNode& call) {
    const std::vector<Type> results = types_.Resolve(function().result_type()).Leaves();
    const int64_t width = results.empty() || results[0].rank() == 0 ? 0 : results[0].shape().back();
    for (size_t i = 0; i < binding().operands.size(); ++i) {
      if (!IsMissing(binding().operands[i]) || !Operand(i).IsUnknown()) continue;
      const std::optional<Type> guess = context_.dialect->GuessOperand(call, Operands(), i, width);
      if (guess) types_.Unify(Operand(i), *guess);
    }
  }

  absl::StatusOr<bool> InferCall(CallNode& call) {
    if (guesses_ && context_.dialect != nullptr) GuessMissingOperands(call);
    const Type all = Type::Tuple(Operands());
    if (all.Holds(Kind::kUnknown)) return false;
    const std::vector<Type> operands = call.op == Op::kConcatenate ? all.Leaves() : all.fields();
    for (const Type& operand : operands) {
      if (!operand.IsTensors())
        return InvalidError(OpName(call.op), " takes tensors, not ", ToString(operand));
    }
    if (!call.IsDynamic() && call.attributes.HasSymbols())
      return InvalidError("only a call with dynamic=True may have a size(...) in its attributes");
    const absl::StatusOr<Type> type = rule_(call, operands);
    if (type.ok()) return Yield(*type);
    if (context_.dialect != nullptr && context_.dialect->Knows(OpName(call.op)) &&
        InferForeignCall(OpName(call.op), call.attributes).ok()) {
      return true;
    }
    return type.status();
  }

  absl::StatusOr<bool> InferForeignCall(std::string_view name, const Attributes& attributes) {
    const Type all = Type::Tuple(Operands());
    if (all.Holds(Kind::kUnknown)) return false;
    if (!all.IsTensors()) return InvalidError(name, " takes tensors, not ", ToString(all));
    const absl::StatusOr<Type> type =
        elaborations_[site_.function].Expand(site_.value, name, attributes, all.Leaves());
    HONE_RETURN_IF_ERROR(At(name, type.status()));
    return Yield(*type);
  }

  absl::StatusOr<bool> InferProjection(int index) {
    const Type tuple = Operand(0);
    if (tuple.IsUnknown()) return false;
    if (!tuple.IsTuple() || index < 0 || index >= std::ssize(tuple.fields())) {
      return InvalidError(ToString(tuple), " has no field ", index);
    }
    return Yield(tuple.fields()[index]);
  }

  std::vector<Type> ArgumentsOf(ValueId block) {
    std::vector<Type> arguments;
    while (function()[++block].As<ArgumentNode>() != nullptr)
      arguments.push_back(function()[block].type);
    return arguments;
  }

  // An arm has the type of the value that it matches.
  absl::StatusOr<bool> InferOpen(const OpenNode& node) {
    const std::vector<Type> arguments = ArgumentsOf(site_.value);
    if (!node.is_function) {
      std::span<const Type> variables = arguments;
      HONE_ASSIGN_OR_RETURN(const Type matched, PatternType(node.pattern, variables));
      return Yield(matched);
    }
    const Type type = Type::FunctionOf(arguments, types_.Fresh(), binding().type.variables());
    HONE_RETURN_IF_ERROR(Expect("the function", type, binding().type));
    binding().type = type;
    return true;
  }

  absl::StatusOr<Type> PatternType(const Pattern& pattern, std::span<const Type>& variables) {
    if (pattern.kind == Pattern::Kind::kWildcard) return types_.Fresh();
    if (pattern.kind == Pattern::Kind::kVariable)
      return std::exchange(variables, variables.subspan(1)).front();
    std::vector<Type> parts;
    for (const Pattern& part : pattern.parts) {
      HONE_ASSIGN_OR_RETURN(parts.emplace_back(), PatternType(part, variables));
    }
    if (pattern.kind == Pattern::Kind::kTuple) return Type::Tuple(std::move(parts));
    HONE_ASSIGN_OR_RETURN(const Type constructor, ConstructorType(pattern.constructor));
    HONE_RETURN_IF_ERROR(ExpectArguments(constructor, parts, pattern.constructor));
    return constructor.result();
  }

  absl::StatusOr<bool> InferClose() {
    const Binding& open = function()[binding().operands[0]];
    if (!open.As<OpenNode>()->is_function) return Yield(Operand(1));
    HONE_RETURN_IF_ERROR(Expect("the function's result", Operand(1), open.type.result()));
    binding().type = open.type;
    return true;
  }

  absl::StatusOr<bool> InferBranch(BranchNode::Kind kind) {
    const Type subject = Operand(0);
    Type result = types_.Fresh();
    if (kind == BranchNode::Kind::kIf)
      HONE_RETURN_IF_ERROR(Expect("the condition", subject, Type::Tensor(DType::kBool, {})));
    std::vector<Pattern> patterns;
    for (size_t arm = 1; arm < binding().operands.size(); ++arm) {
      const Binding& open = function()[function()[binding().operands[arm]].operands[0]];
      patterns.push_back(open.As<OpenNode>()->pattern);
      HONE_RETURN_IF_ERROR(Expect(absl::StrCat("pattern ", arm), open.type, subject));
      if (Covers(binding().type, Operand(arm))) {
        result = binding().type;
        continue;
      }
      HONE_RETURN_IF_ERROR(
          Expect(absl::StrCat("like the first, branch ", arm), Operand(arm), result));
      result = Join(types_.Resolve(result), Operand(arm));
    }
    if (kind != BranchNode::Kind::kMatch) return Yield(result);
    HONE_ASSIGN_OR_RETURN(const std::vector<Pattern> unmatched,
                          UnmatchedPatterns(patterns, index_));
    if (unmatched.empty()) return Yield(result);
    const auto spell = [](std::string* out, const Pattern& pattern) {
      *out += SpellPattern(pattern, [] { return std::string("_"); });
    };
    return InvalidError("this match misses ", absl::StrJoin(unmatched, " and ", spell),
                        "; add the clauses, or write match?");
  }

  absl::StatusOr<Type> ConstructorType(const std::string& name) {
    const ModuleIndex::Constructor* constructor = index_.FindConstructor(name);
    if (constructor == nullptr) return InvalidError("the constructor ", name, " is not defined");
    const DataDefinition& data = *constructor->data;
    std::vector<Type> arguments;
    for (const std::string& variable : data.variables)
      arguments.push_back(Type::Variable(variable));
    return types_.Instantiate(
        Type::FunctionOf(constructor->fields(), Type::Data(data.name, arguments), data.variables));
  }

  absl::Status ExpectArguments(const Type& callee, std::span<const Type> arguments,
                               std::string_view name) {
    if (callee.parameters().size() != arguments.size()) {
      return InvalidError(name, " takes ", callee.parameters().size(),
                          callee.parameters().size() == 1 ? " argument, not " : " arguments, not ",
                          arguments.size());
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      HONE_RETURN_IF_ERROR(Expect(absl::StrCat("argument ", i + 1, " of ", name), arguments[i],
                                  callee.parameters()[i]));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> InferApplication(const Type& callee, const std::vector<Type>& arguments,
                                        std::string_view name) {
    if (!callee.IsFunction()) {
      HONE_RETURN_IF_ERROR(
          Expect("what is called", callee, Type::FunctionOf(arguments, binding().type)));
      return true;
    }
    HONE_RETURN_IF_ERROR(ExpectArguments(callee, arguments, name));
    return Yield(callee.result());
  }

  absl::StatusOr<bool> InferReference(ReferenceNode::Action action) {
    if (action == ReferenceNode::Action::kNew) return Yield(Type::ReferenceTo(Operand(0)));
    const Type content = types_.Fresh();
    HONE_RETURN_IF_ERROR(Expect("the operand", Operand(0), Type::ReferenceTo(content)));
    if (action == ReferenceNode::Action::kRead) return Yield(content);
    HONE_RETURN_IF_ERROR(Expect("the value", Operand(1), content));
    return Yield(Type());
  }

  Module module_;
  ModuleIndex index_;
  CallRule rule_;
  const DraftContext& context_;
  bool closes_sizes_;
  bool guesses_ = false;  // The types of missing constants, as a last resort.

  Unifier types_;
  Site site_ = {};
  std::deque<Elaboration> elaborations_;
  std::vector<bool> is_settled_;  // For each function, whether its signature is complete.
  std::vector<Site> waiting_;
  std::vector<OpenDeclaration> open_;
  std::map<std::string, Type> missing_;
};

}  // namespace

absl::StatusOr<Module> InferTypes(const Module& module, CallRule rule,
                                  const DraftContext& context) {
  absl::StatusOr<Module> typed = Inference(module, rule, context, /*closes_sizes=*/true).Run();
  const auto has_open_size = [](const Function& function) {
    return std::ranges::any_of(function.bindings,
                               [](const Binding& b) { return b.type.HasOpenSize(); });
  };
  if (typed.ok()) return typed;
  // A `?` may also come from an operator.
  absl::StatusOr<Module> gradual = Inference(module, rule, context, /*closes_sizes=*/false).Run();
  return gradual.ok() || std::ranges::any_of(module.functions, has_open_size) ? gradual : typed;
}

}  // namespace hone
