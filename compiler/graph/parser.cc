#include "compiler/graph/parser.h"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/graph/body_parser.h"
#include "compiler/graph/lexer.h"
#include "compiler/graph/metadata.h"
#include "compiler/graph/parse_terms.h"
#include "compiler/graph/verifier.h"
#include "support/status.h"

namespace hone {
namespace {

class ModuleParser {
 public:
  ModuleParser(TokenStream& tokens, std::span<const Array> constants, CallRule rule,
               const ParseOptions& options)
      : tokens_(tokens), constants_(constants), rule_(rule), options_(options) {}

  absl::StatusOr<Module> Parse() {
    HONE_RETURN_IF_ERROR(ParseVersion());
    Module module;
    std::set<std::string> names;
    while (tokens_.Peek().kind != TokenKind::kEnd) {
      const Token& start = tokens_.Peek();
      HONE_ASSIGN_OR_RETURN(Function function, ParseDefinition());
      if (!names.insert(function.name).second) {
        return tokens_.Locate(start, InvalidError("@", function.name, " is defined twice"));
      }
      module.functions.push_back(std::move(function));
    }
    if (!names.contains("main")) return tokens_.Unexpected("'def @main'");
    return module;
  }

 private:
  absl::Status ParseVersion() {
    if (tokens_.Accept("v0.0.4") || !tokens_.Accept("#")) return absl::OkStatus();
    for (const std::string_view text : {"[", "version", "=", "\"0.0.5\"", "]"}) {
      HONE_RETURN_IF_ERROR(tokens_.Expect(text));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Function> ParseDefinition() {
    if (tokens_.Sees("type") || tokens_.Sees("extern")) {
      return BeyondDataflow(tokens_, tokens_.Peek(), "a data type");
    }
    const Token& start = tokens_.Peek();
    Function function;
    if (!tokens_.Accept("fn")) {  // A bare function is @main.
      HONE_RETURN_IF_ERROR(tokens_.Expect("def"));
      HONE_ASSIGN_OR_RETURN(const Token name,
                            tokens_.Expect(TokenKind::kGlobal, "a name such as @main"));
      HONE_ASSIGN_OR_RETURN(function.name, tokens_.Unquote(name));
    }
    if (tokens_.Sees("[")) return BeyondDataflow(tokens_, tokens_.Peek(), "a type parameter");
    BodyParser body(tokens_, constants_, rule_, function);
    HONE_RETURN_IF_ERROR(tokens_.Expect("("));
    HONE_RETURN_IF_ERROR(tokens_.ReadList(")", [&] {
      return tokens_.Sees("=", 1) ? ParseFunctionAttribute(function)
                                  : ParseParameter(function, body);
    }));
    const Token& arrow = tokens_.Peek();
    HONE_ASSIGN_OR_RETURN(const std::optional<Type> type, body.ParseAnnotation("->"));
    HONE_RETURN_IF_ERROR(tokens_.Expect("{"));
    HONE_ASSIGN_OR_RETURN(function.result, body.ParseSequence());
    if (!tokens_.Accept("}")) return tokens_.Unexpected("';' or '}'");
    HONE_RETURN_IF_ERROR(body.ExpectType(arrow, function.result, type));
    HONE_RETURN_IF_ERROR(tokens_.Locate(start, VerifyNames(function)));
    return function;
  }

  absl::Status ParseParameter(const Function& function, BodyParser& body) {
    HONE_ASSIGN_OR_RETURN(const Token name,
                          tokens_.Expect(TokenKind::kLocal, "a parameter such as %x"));
    if (tokens_.Sees("{")) SkipValue();  // Its virtual device.
    HONE_ASSIGN_OR_RETURN(std::optional<Type> type, body.ParseAnnotation(":"));
    if (!type) return BeyondDataflow(tokens_, name, "a parameter without a type");
    if (function.name == "main" && type->IsTensor() &&
        std::ranges::any_of(type->shape(), IsSymbolic)) {
      HONE_ASSIGN_OR_RETURN(type, FixDimensions(name, *type));
    }
    return body.AddParameter(name, *std::move(type));
  }

  absl::StatusOr<Type> FixDimensions(const Token& token, const Type& declared) const {
    HONE_ASSIGN_OR_RETURN(const std::string name, tokens_.Unquote(token));
    const auto given = options_.input_shapes.find(name);
    if (given == options_.input_shapes.end()) {
      return tokens_.Locate(token, InvalidError("input '", name, "' is ", ToString(declared),
                                                "; give its sizes with --input-shapes"));
    }
    Type type = Type::Tensor(declared.dtype(), given->second);
    if (!Matches(type, declared)) {
      return tokens_.Locate(token, InvalidError("input '", name, "' is ", ToString(declared),
                                                ", so it cannot be ", ToString(type)));
    }
    return type;
  }

  // The others only guide TVM's own compiler.
  absl::Status ParseFunctionAttribute(Function& function) {
    HONE_ASSIGN_OR_RETURN(const Token key, tokens_.Expect(TokenKind::kWord, "an attribute"));
    HONE_RETURN_IF_ERROR(tokens_.Expect("="));
    if (key.text != "output_tensor_names") {
      SkipValue();
      return absl::OkStatus();
    }
    HONE_RETURN_IF_ERROR(tokens_.Expect("["));
    return tokens_.ReadList("]", [&]() -> absl::Status {
      HONE_ASSIGN_OR_RETURN(const Token name, tokens_.Expect(TokenKind::kString, "a string"));
      HONE_ASSIGN_OR_RETURN(function.output_names.emplace_back(), tokens_.Unquote(name));
      return absl::OkStatus();
    });
  }

  // Up to the next ',', ':' or ')' that is outside brackets.
  void SkipValue() {
    for (int64_t depth = 0; tokens_.Peek().kind != TokenKind::kEnd; tokens_.Next()) {
      const std::string_view text = tokens_.Peek().text;
      if (depth <= 0 && (text == "," || text == ":" || text == ")")) return;
      if (text == "(" || text == "[" || text == "{") ++depth;
      if (text == ")" || text == "]" || text == "}") --depth;
    }
  }

  TokenStream& tokens_;
  std::span<const Array> constants_;
  CallRule rule_;
  const ParseOptions& options_;
};

}  // namespace

absl::StatusOr<Module> ParseModule(std::string_view text, CallRule rule,
                                   const ParseOptions& options) {
  HONE_ASSIGN_OR_RETURN(TokenStream tokens, TokenStream::Read(text, options.file_name));
  absl::StatusOr<std::vector<Array>> constants = std::vector<Array>();
  if (!tokens.metadata().empty()) constants = ParseMetadata(tokens.metadata());
  HONE_RETURN_IF_ERROR(tokens.Locate(tokens.tokens().back(), constants.status()));
  return ModuleParser(tokens, *constants, rule, options).Parse();
}

}  // namespace hone
