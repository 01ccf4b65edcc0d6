#include "compiler/graph/text/parser.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "compiler/graph/text/body_parser.h"
#include "compiler/graph/text/lexer.h"
#include "compiler/graph/text/metadata.h"
#include "compiler/graph/text/parse_terms.h"
#include "compiler/graph/text/prelude.h"
#include "compiler/graph/verifier.h"
#include "support/status.h"

namespace hone {
namespace {

struct ModuleDraft {
  Module module;
  // For each function.
  std::vector<std::vector<Token>> places;
  std::vector<const TokenStream*> texts;
};

class ModuleParser {
 public:
  ModuleParser(TokenStream& tokens, std::span<const Array> constants, const ParseOptions& options,
               const Module& prelude)
      : tokens_(tokens), file_{tokens, options, constants} {
    // Data types may mention each other in any order.
    for (size_t i = 0; i < tokens.tokens().size(); ++i) {
      if (tokens.Sees("type", i)) file_.types.data_types.emplace(tokens.Peek(i + 1).text);
    }
    for (const DataDefinition& data : prelude.data_types) {
      if (!file_.types.data_types.insert(data.name).second) continue;
      for (const auto& [name, fields] : data.constructors) file_.constructors[name] = fields.size();
    }
  }

  absl::StatusOr<ModuleDraft> Parse() && {
    HONE_RETURN_IF_ERROR(ParseVersion());
    while (tokens_.Peek().kind != TokenKind::kEnd) {
      HONE_RETURN_IF_ERROR(tokens_.Sees("type") || tokens_.Sees("extern") ? ParseDataType()
                                                                          : ParseDefinition());
    }
    if (file_.options.must_run && !names_.contains("@main"))
      return tokens_.Unexpected("'def @main'");
    return std::move(draft_);
  }

 private:
  absl::Status ParseVersion() {
    if (tokens_.Accept("v0.0.4") || !tokens_.Accept("#")) return absl::OkStatus();
    for (const std::string_view text : {"[", "version", "=", "\"0.0.5\"", "]"}) {
      HONE_RETURN_IF_ERROR(tokens_.Expect(text));
    }
    return absl::OkStatus();
  }

  absl::Status Define(const Token& place, std::string_view kind, std::string_view name) {
    if (names_.insert(absl::StrCat(kind, name)).second) return absl::OkStatus();
    return tokens_.Locate(place, InvalidError(kind, name, " is defined twice"));
  }

  absl::Status ParseDataType() {
    tokens_.Accept("extern");
    HONE_RETURN_IF_ERROR(tokens_.Expect("type"));
    HONE_ASSIGN_OR_RETURN(const Token name,
                          tokens_.Expect(TokenKind::kWord, "a name such as List"));
    HONE_RETURN_IF_ERROR(Define(name, "type ", name.text));
    DataDefinition& data = draft_.module.data_types.emplace_back(std::string(name.text));
    HONE_ASSIGN_OR_RETURN(data.variables, ParseTypeVariables(tokens_, file_.types));
    if (tokens_.Accept("{")) {
      HONE_RETURN_IF_ERROR(tokens_.ReadList(
          "}", [&] { return ParseConstructor(data.constructors.emplace_back()); }));
    }
    file_.types.variables.clear();
    return absl::OkStatus();
  }

  absl::Status ParseConstructor(ConstructorDefinition& constructor) {
    HONE_ASSIGN_OR_RETURN(const Token name, tokens_.Expect(TokenKind::kWord, "a constructor"));
    HONE_RETURN_IF_ERROR(Define(name, "the constructor ", name.text));
    constructor.name = name.text;
    if (tokens_.Accept("(")) {
      HONE_RETURN_IF_ERROR(tokens_.ReadList(")", [&]() -> absl::Status {
        const Token& start = tokens_.Peek();
        HONE_ASSIGN_OR_RETURN(const Type field, ParseType(tokens_, file_.types));
        constructor.fields.push_back(field);
        if (!field.Holds(Type::Kind::kUnknown)) return absl::OkStatus();
        return tokens_.Locate(start, InvalidError("a field needs its whole type"));
      }));
    }
    file_.constructors[constructor.name] = constructor.fields.size();
    return absl::OkStatus();
  }

  absl::Status ParseDefinition() {
    const Token& start = tokens_.Peek();
    std::string name = "main";
    if (!tokens_.Accept("fn")) {  // A bare function is @main.
      HONE_RETURN_IF_ERROR(tokens_.Expect("def"));
      HONE_ASSIGN_OR_RETURN(const Token token,
                            tokens_.Expect(TokenKind::kGlobal, "a name such as @main"));
      HONE_ASSIGN_OR_RETURN(name, tokens_.Unquote(token));
    }
    HONE_RETURN_IF_ERROR(Define(start, "@", name));
    HONE_ASSIGN_OR_RETURN(FunctionDraft draft, BodyParser(file_).Parse(name));
    for (ValueId i = 0, count = std::ssize(draft.function.parameters());
         name == "main" && i < count; ++i) {
      HONE_RETURN_IF_ERROR(
          tokens_.Locate(draft.places[i], FixDimensions(draft.function.bindings[i])));
    }
    draft.places.push_back(start);
    draft_.module.functions.push_back(std::move(draft.function));
    draft_.places.push_back(std::move(draft.places));
    draft_.texts.push_back(&tokens_);
    return absl::OkStatus();
  }

  absl::Status FixDimensions(Binding& input) const {
    const Type& declared = input.type;
    if (!declared.IsTensor() || !declared.HasOpenSize()) return absl::OkStatus();
    const std::string& name = input.As<ParameterNode>()->name;
    const auto given = file_.options.input_shapes.find(name);
    if (given == file_.options.input_shapes.end()) return absl::OkStatus();
    Type type = Type::Tensor(declared.dtype(), given->second);
    if (!Matches(type, declared)) {
      return InvalidError("input '", name, "' is ", ToString(declared), ", so it cannot be ",
                          ToString(type));
    }
    input.type = std::move(type);
    return absl::OkStatus();
  }

  TokenStream& tokens_;
  FileScope file_;
  ModuleDraft draft_;
  std::set<std::string> names_;
};

const ModuleDraft& Prelude() {
  static auto* const kTokens = new TokenStream(*TokenStream::Read(PreludeText(), "<prelude>"));
  static const auto* const kDraft =
      new ModuleDraft(*ModuleParser(*kTokens, {}, {.must_run = false}, {}).Parse());
  return *kDraft;
}

void CollectDataNames(const Type& type, std::set<std::string>& names) {
  if (type.kind() == Type::Kind::kData) names.insert(type.name());
  if (!type.Holds(Type::Kind::kData)) return;
  for (const Type& field : type.fields()) CollectDataNames(field, names);
}

void CollectConstructors(const Pattern& pattern, std::set<std::string>& names) {
  names.insert(pattern.constructor);
  for (const Pattern& part : pattern.parts) CollectConstructors(part, names);
}

// Adds what the module uses of the prelude and does not define.
void ImportPrelude(ModuleDraft& draft) {
  const ModuleDraft& prelude = Prelude();
  Module& module = draft.module;
  const ModuleIndex own(module);
  std::set<std::string> globals;
  std::set<std::string> types;
  std::set<std::string> constructors;
  const auto collect = [&](const Function& function) {
    for (const Binding& binding : function.bindings) {
      CollectDataNames(binding.type, types);
      if (const auto* global = binding.As<GlobalNode>()) globals.insert(global->name);
      if (const auto* node = binding.As<ConstructNode>()) constructors.insert(node->constructor);
      if (const auto* open = binding.As<OpenNode>())
        CollectConstructors(open->pattern, constructors);
    }
  };
  std::ranges::for_each(module.functions, collect);
  for (size_t i = 0; i < prelude.module.functions.size(); ++i) {
    const Function& function = prelude.module.functions[i];
    if (!globals.contains(function.name) || own.PositionOf(function.name) >= 0) continue;
    collect(module.functions.emplace_back(function));
    draft.places.push_back(prelude.places[i]);
    draft.texts.push_back(prelude.texts[i]);
  }
  const auto collect_fields = [&](const DataDefinition& data) {
    for (const auto& [name, fields] : data.constructors)
      CollectDataNames(Type::Tuple(fields), types);
  };
  std::ranges::for_each(module.data_types, collect_fields);
  for (const DataDefinition& data : std::views::reverse(prelude.module.data_types)) {
    const auto is_used = [&](const ConstructorDefinition& constructor) {
      return constructors.contains(constructor.name) &&
             own.FindConstructor(constructor.name) == nullptr;
    };
    if (module.FindData(data.name) != nullptr ||
        (!types.contains(data.name) && std::ranges::none_of(data.constructors, is_used))) {
      continue;
    }
    collect_fields(module.data_types.emplace_back(data));
  }
}

}  // namespace

absl::StatusOr<Module> ParseModule(std::string_view text, CallRule rule,
                                   const ParseOptions& options) {
  HONE_ASSIGN_OR_RETURN(TokenStream tokens, TokenStream::Read(text, options.file_name));
  absl::StatusOr<std::vector<Array>> constants = std::vector<Array>();
  if (!tokens.metadata().empty()) constants = ParseMetadata(tokens.metadata());
  HONE_RETURN_IF_ERROR(tokens.Locate(tokens.tokens().back(), constants.status()));
  HONE_ASSIGN_OR_RETURN(ModuleDraft draft,
                        ModuleParser(tokens, *constants, options, Prelude().module).Parse());
  ImportPrelude(draft);
  const auto locate = [&](int function, ValueId value, const absl::Status& status) {
    return draft.texts[function]->Locate(draft.places[function][value], status);
  };
  HONE_ASSIGN_OR_RETURN(
      Module module,
      InferTypes(draft.module, rule, {options.dialect, options.invent_constant, locate}));
  for (size_t i = 0; i < module.functions.size(); ++i) {
    // The last place is that of the definition itself.
    HONE_RETURN_IF_ERROR(
        draft.texts[i]->Locate(draft.places[i].back(), VerifyNames(module.functions[i])));
  }
  return module;
}

}  // namespace hone
