// From the JSON of torch/_export/serde/schema.py to a Program.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/formulas/refusal.h"
#include "compiler/frontend/torch/program.h"

namespace hone::frontend::torch {
namespace {

// Its objects are trees. Those of hone::Json take quadratic time to build.
using Document = nlohmann::json;

constexpr int64_t kSchemaVersion = 8;
constexpr int kDeepestDocument = 200;
constexpr int64_t kComplex64 = 10;
constexpr int64_t kComplex128 = 11;

Document ParseDocument(std::string_view text) {
  return Document::parse(text, [](int depth, Document::parse_event_t event,
                                  const Document& parsed) {
    Expect(depth <= kDeepestDocument, "its JSON is nested more than ", kDeepestDocument, " deep");
    // Stack traces make up most of a file.
    return event != Document::parse_event_t::key || parsed != "metadata";
  });
}

const Document::array_t& ListOf(const Document& list) {
  return list.get_ref<const Document::array_t&>();
}
const Document::object_t& FieldsOf(const Document& object) {
  return object.get_ref<const Document::object_t&>();
}

// A union is an object with one field.
std::pair<std::string_view, const Document&> ChoiceOf(const Document& choice) {
  Expect(FieldsOf(choice).size() == 1, "a union has no single value");
  return {FieldsOf(choice).begin()->first, FieldsOf(choice).begin()->second};
}

std::optional<int64_t> OptionalInteger(const Document& object, const char* key) {
  if (!object.contains(key) || object.at(key).is_null()) return std::nullopt;
  return object.at(key).get<int64_t>();
}

Extent DecodeExtent(const Document& extent) {
  const auto [kind, value] = ChoiceOf(extent);
  if (kind == "as_int") return {"", value.get<int64_t>()};
  Extent decoded = {value.at("expr_str").get<std::string>(), std::nullopt};
  Expect(!decoded.formula.empty(), "a size has an empty formula");
  if (value.contains("hint")) decoded.example = OptionalInteger(value.at("hint"), "as_int");
  return decoded;
}

Layout DecodeLayout(const Document& meta) {
  constexpr int64_t kStrided = 7;
  const auto code = meta.at("dtype").get<int64_t>();
  Layout layout = {.type = DecodeElementType(code),
                   .is_complex = code == kComplex64 || code == kComplex128,
                   .offset = DecodeExtent(meta.at("storage_offset"))};
  if (meta.at("layout") != kStrided) layout.type = UnsupportedError("a sparse tensor");
  for (const Document& size : ListOf(meta.at("sizes"))) layout.sizes.push_back(DecodeExtent(size));
  for (const Document& stride : ListOf(meta.at("strides")))
    layout.strides.push_back(DecodeExtent(stride));
  Expect(!layout.type.ok() || layout.sizes.size() == layout.strides.size(),
         "a tensor lacks strides");
  if (std::ssize(layout.sizes) >= kMaxRank)
    layout.type = UnsupportedError("a tensor of ", kMaxRank, " dimensions or more");
  return layout;
}

double DecodeFloat(const Document& value) {
  if (value == "Infinity" || value == "-Infinity")
    return value == "Infinity" ? HUGE_VAL : -HUGE_VAL;
  return value == "NaN" ? std::nan("") : value.get<double>();
}

Graph DecodeGraph(const Document& json);
Argument DecodeArgument(const Document& json);

Argument DecodeAs(std::string_view kind, const Document& value) {
  using enum Argument::Kind;
  if (kind == "none") return {};
  if (kind == "bool") return {.kind = kBool, .integer = value.get<bool>() ? 1 : 0};
  if (kind == "int" || kind == "scalar_type" || kind == "memory_format" || kind == "layout")
    return {.kind = kInt, .integer = value.get<int64_t>()};
  if (kind == "float") return {.kind = kFloat, .real = DecodeFloat(value)};
  if (kind == "string" || kind == "device")
    return {.kind = kText,
            .text = (kind == "device" ? value.at("type") : value).get<std::string>()};
  if (kind == "name" || kind == "tensor")
    return {.kind = kName, .text = (kind == "name" ? value : value.at("name")).get<std::string>()};
  if (kind == "graph")
    return {.kind = kGraph, .graph = std::make_shared<Graph>(DecodeGraph(value.at("graph")))};
  if (value.is_array() && kind.ends_with('s')) {
    Argument list = {.kind = kList};
    for (const Document& item : value)
      list.items.push_back(DecodeAs(kind.substr(0, kind.size() - 1), item));
    return list;
  }
  if (kind.starts_with("sym_") || kind == "optional_tensor") return DecodeArgument(value);
  return {.kind = kOther, .text = std::string(kind)};
}

Argument DecodeArgument(const Document& json) {
  const auto [kind, value] = ChoiceOf(json);
  return DecodeAs(absl::StripPrefix(kind, "as_"), value);
}

std::vector<Argument> DecodeArguments(const Document& list) {
  std::vector<Argument> arguments;
  for (const Document& item : ListOf(list)) arguments.push_back(DecodeArgument(item));
  return arguments;
}

Node DecodeNode(const Document& json) {
  Node node = {.target = json.at("target").get<std::string>(),
               .outputs = DecodeArguments(json.at("outputs"))};
  for (const Document& input : ListOf(json.at("inputs")))
    node.arguments.emplace_back(input.at("name").get<std::string>(),
                                DecodeArgument(input.at("arg")));
  // PyTorch 2.10 names only the results.
  if (json.contains("name") && json.at("name").is_string()) {
    node.name = json.at("name").get<std::string>();
  } else if (!node.outputs.empty()) {
    node.name = (node.outputs[0].items.empty() ? node.outputs[0] : node.outputs[0].items[0]).text;
  }
  return node;
}

Graph DecodeGraph(const Document& json) {
  Graph graph = {.inputs = DecodeArguments(json.at("inputs")),
                 .outputs = DecodeArguments(json.at("outputs"))};
  for (const Document& node : ListOf(json.at("nodes"))) graph.nodes.push_back(DecodeNode(node));
  for (const auto& [name, meta] : FieldsOf(json.at("tensor_values")))
    graph.layouts.emplace(name, DecodeLayout(meta));
  for (const auto& [name, extent] : FieldsOf(json.at("sym_int_values")))
    graph.integers.emplace(name, DecodeExtent(extent));
  return graph;
}

Port DecodePort(const Document& json, bool is_output) {
  const auto [kind, value] = ChoiceOf(json);
  if (kind == "user_input" || kind == "user_output" || kind == "constant_input" ||
      kind == "loss_output")
    return {};
  if (kind == "user_input_mutation")
    return {Port::Role::kUpdatedInput, value.at("user_input_name").get<std::string>()};
  const std::string_view held = is_output ? absl::StripSuffix(kind, "_mutation") : kind;
  if (held == "parameter" || held == "buffer" || held == "tensor_constant")
    return {Port::Role::kWeight, value.at(absl::StrCat(held, "_name")).get<std::string>()};
  return {Port::Role::kOther, std::string(kind)};
}

// A dictionary's keys, or a named tuple's or a dataclass's fields. A plain tuple has none.
Document KeysOf(const Document& tree, const Document& module) {
  const Document& context = tree.at("context");
  if (!context.is_string()) return context;
  const auto& text = context.get_ref<const std::string&>();
  const Document::json_pointer fields =
      Document::json_pointer("/treespec_namedtuple_fields") / text / "field_names";
  if (module.contains(fields)) return module.at(fields);
  Document keys = Document::accept(text) ? ParseDocument(text) : Document();
  return keys.is_array() && !keys.empty() && keys[0].is_array() ? keys[0] : keys;
}

void ListPaths(const Document& tree, const Document& module, Path& path, std::vector<Path>& paths) {
  if (tree.at("type").is_null()) return paths.push_back(path);
  const Document keys = KeysOf(tree, module);
  const Document::array_t& children = ListOf(tree.at("children_spec"));
  for (size_t i = 0; i < children.size(); ++i) {
    const Document key = keys.is_array() && keys.size() == children.size() ? keys[i] : Document(i);
    path.push_back(key.is_string() ? key.get<std::string>() : key.dump());
    ListPaths(children[i], module, path, paths);
    path.pop_back();
  }
}

std::vector<Path> PathsOf(const Document& specification, const Document& module) {
  Path path;
  std::vector<Path> paths;
  ListPaths(ParseDocument(specification.get_ref<const std::string&>()).at(1), module, path, paths);
  return paths;
}

void GivePaths(const std::vector<Path>& paths, std::vector<Port>& ports) {
  if (std::ranges::count(ports, Port::Role::kUser, &Port::role) != std::ssize(paths)) return;
  for (auto path = paths.begin(); Port& port : ports) {
    if (port.role == Port::Role::kUser) port.path = *path++;
  }
}

// The inputs are a pair of the positional arguments and the named ones.
void NamePorts(const Document& module, Program& program) {
  if (ListOf(module.at("module_call_graph")).empty()) return;
  const Document& signature = module.at("module_call_graph").at(0).at("signature");
  GivePaths(PathsOf(signature.at("out_spec"), module), program.outputs);
  if (!signature.contains("forward_arg_names") || signature.at("forward_arg_names").is_null())
    return;
  std::vector<Path> paths = PathsOf(signature.at("in_spec"), module);
  for (Path& path : paths) {
    size_t place = 0;
    if (path.at(0) == "0" && absl::SimpleAtoi(path.at(1), &place))
      path[1] = signature.at("forward_arg_names").at(place).get<std::string>();
    path.erase(path.begin());
  }
  GivePaths(paths, program.inputs);
}

Program DecodeWhole(const Document& json) {
  const auto version = json.at("schema_version").at("major").get<int64_t>();
  RefuseIf(version != kSchemaVersion, "its schema has version ", version,
           ", and hone reads version ", kSchemaVersion,
           version > kSchemaVersion ? "; upgrade hone, or export it with PyTorch 2.16"
                                    : "; export it with PyTorch 2.10 or later");
  const Document& module = json.at("graph_module");
  Program program = {.graph = DecodeGraph(module.at("graph"))};
  for (const Document& port : ListOf(module.at("signature").at("input_specs")))
    program.inputs.push_back(DecodePort(port, /*is_output=*/false));
  for (const Document& port : ListOf(module.at("signature").at("output_specs")))
    program.outputs.push_back(DecodePort(port, /*is_output=*/true));
  Expect(program.inputs.size() == program.graph.inputs.size() &&
             program.outputs.size() == program.graph.outputs.size(),
         "its signature does not match its graph");
  NamePorts(module, program);
  for (const auto& [symbol, range] : FieldsOf(json.at("range_constraints")))
    program.ranges[symbol] = {OptionalInteger(range, "min_val"), OptionalInteger(range, "max_val")};
  program.guards = json.value("guards_code", std::vector<std::string>());
  return program;
}

template <typename Result>
absl::StatusOr<Result> DecodeWith(Result (*decode)(const Document&), std::string_view json) {
  try {
    Result result;
    HONE_RETURN_IF_ERROR(CatchRefusal([&] { result = decode(ParseDocument(json)); }));
    return result;
  } catch (const Document::exception& error) {
    constexpr size_t kLongestReason = 200;
    return InvalidError(
        "it is damaged, or not as PyTorch 2.10 to 2.16 write it: ",
        absl::Utf8SafeCEscape(std::string_view(error.what()).substr(0, kLongestReason)));
  }
}

std::map<std::string, StoredWeight> DecodeConfiguration(const Document& json) {
  std::map<std::string, StoredWeight> weights;
  for (const auto& [name, entry] : FieldsOf(json.at("config"))) {
    StoredWeight& weight = weights[name] = {entry.at("path_name").get<std::string>()};
    if (!entry.at("use_pickle").get<bool>()) weight.layout = DecodeLayout(entry.at("tensor_meta"));
  }
  return weights;
}

}  // namespace

absl::StatusOr<Program> DecodeProgram(std::string_view json) {
  return DecodeWith(DecodeWhole, json);
}

absl::StatusOr<std::map<std::string, StoredWeight>> DecodeWeights(std::string_view json) {
  return DecodeWith(DecodeConfiguration, json);
}

absl::StatusOr<DType> DecodeElementType(int64_t code) {
  using enum DType;
  constexpr auto kTypes = std::to_array<std::pair<int64_t, DType>>({{1, kUInt8},
                                                                    {2, kInt8},
                                                                    {3, kInt16},
                                                                    {4, kInt32},
                                                                    {5, kInt64},
                                                                    {6, kFloat16},
                                                                    {7, kFloat32},
                                                                    {8, kFloat64},
                                                                    {kComplex64, kFloat32},
                                                                    {kComplex128, kFloat64},
                                                                    {12, kBool},
                                                                    {13, kBFloat16},
                                                                    {28, kUInt16},
                                                                    {34, kUInt32},
                                                                    {35, kUInt64}});
  for (const auto& [number, type] : kTypes) {
    if (number == code) return type;
  }
  constexpr int64_t kFirstFloat8 = 29;
  constexpr int64_t kLastFloat8 = 33;
  if (code >= kFirstFloat8 && code <= kLastFloat8) return UnsupportedError("float8");
  return UnsupportedError("the element type ", code);
}

}  // namespace hone::frontend::torch
