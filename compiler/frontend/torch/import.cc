#include "compiler/frontend/torch/import.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/own_state.h"
#include "compiler/frontend/signature.h"
#include "compiler/frontend/torch/graph_writer.h"
#include "compiler/frontend/torch/guards.h"

namespace hone::frontend::torch {
namespace {

// A dictionary's keys name its tensors. Places in a tuple give "output0" onwards.
std::string OutputName(const Path& path, size_t number, bool is_alone) {
  const auto is_key = [](const std::string& step) {
    return !std::ranges::all_of(step, absl::ascii_isdigit);
  };
  if (std::ranges::any_of(path, is_key)) return absl::StrJoin(path, ".");
  return is_alone ? "output" : absl::StrCat("output", number);
}

DType TypeOfNumber(const Value& number) {
  if (number.kind == Value::Kind::kFloat) return DType::kFloat64;
  return number.kind == Value::Kind::kBool ? DType::kBool : DType::kInt64;
}

class ProgramImporter {
 public:
  ProgramImporter(const Program& program, std::set<std::string> kept)
      : program_(program), kept_(std::move(kept)) {}

  const Faults& faults() const { return faults_; }
  // The weights that the graph changes.
  const std::set<std::string>& written() const { return written_; }

  absl::StatusOr<Module> Run(const LoadOptions& options) {
    const absl::Status status = CatchRefusal([&] {
      AddInputs(options);
      AddOutputs(graphs_.Write(program_.graph, inputs_, conditions_));
    });
    if (!faults_.empty()) return faults_.Report();
    HONE_RETURN_IF_ERROR(status);
    return FinishModule(writer_, outputs_, names_);
  }

 private:
  const Layout* LayoutAt(size_t place) const {
    const auto found = program_.graph.layouts.find(program_.graph.inputs[place].text);
    return found == program_.graph.layouts.end() ? nullptr : &found->second;
  }

  std::string InputName(size_t place) const {
    const Path& path = program_.inputs[place].path;
    return path.empty() ? program_.graph.inputs[place].text : absl::StrJoin(path, "_");
  }

  DeclaredInput Declare(size_t place) const {
    std::vector<DeclaredDimension> dimensions;
    for (const Extent& size :
         LayoutAt(place) != nullptr ? LayoutAt(place)->sizes : std::vector<Extent>()) {
      Expect(size.fixed().value_or(0) >= 0, "input '", InputName(place), "' has a negative size");
      dimensions.push_back({size.fixed(), SymbolIn(size.formula).value_or("")});
    }
    return {InputName(place), std::move(dimensions)};
  }

  void AddInputs(LoadOptions options) {
    std::vector<size_t> places;
    std::vector<DeclaredInput> declared;
    for (size_t place = 0; place < program_.inputs.size(); ++place) {
      const Port& port = program_.inputs[place];
      RefuseIf(port.role != Port::Role::kUser && port.role != Port::Role::kWeight,
               "hone does not support an input of the kind ", port.name);
      if (port.role != Port::Role::kUser ||
          program_.graph.inputs[place].kind != Argument::Kind::kName)
        continue;
      places.push_back(place);
      declared.push_back(Declare(place));
    }
    std::erase_if(options.array_shapes,
                  [](const NamedShape& given) { return given.name == kSeedInput; });
    const std::vector<Shape> shapes = Must(ResolveInputShapes(declared, options));
    inputs_.resize(program_.inputs.size());
    std::vector<GuardedInput> guarded;
    for (size_t i = 0; i < places.size(); ++i)
      guarded.push_back(AddUserInput(places[i], declared[i], shapes[i]));
    for (size_t place = 0; place < inputs_.size(); ++place) {
      if (program_.inputs[place].role == Port::Role::kWeight) AddWeight(place);
    }
    conditions_ = ConditionsOnInputs(writer_, program_, guarded);
    // Sizes that are given must be judged before the operators meet them.
    for (const Condition& condition : conditions_)
      Expect(condition.holds.KnownNumber() != 0, condition.text);
  }

  GuardedInput AddUserInput(size_t place, const DeclaredInput& declared, const Shape& shape) {
    Value& value = inputs_[place];
    const Layout* layout = LayoutAt(place);
    if (layout == nullptr) {
      const auto integer = program_.graph.integers.find(program_.graph.inputs[place].text);
      RefuseIf(integer == program_.graph.integers.end(), "input '", declared.name,
               "' is neither a tensor nor an integer");
      value = Must(writer_.SizesIn(WriteInput(writer_, declared, DType::kInt64, {})))[0];
      return {declared.name, value, {integer->second}};
    }
    const absl::Status status = CatchRefusal([&] {
      RefuseIf(layout->is_complex, "a complex input");
      value = graphs_.Own(Must(WriteInput(writer_, declared, Must(layout->type), shape)), *layout);
    });
    faults_.Add(absl::StrCat("input '", declared.name, "'"), status);
    if (!status.ok()) value = graphs_.StandIn(*layout);
    return {declared.name, value, layout->sizes};
  }

  void AddWeight(size_t place) {
    const std::string& name = program_.inputs[place].name;
    const Layout* layout = LayoutAt(place);
    const auto weight = program_.weights.find(name);
    Expect(layout != nullptr && weight != program_.weights.end(), "the archive lacks the weight '",
           name, "'");
    const absl::Status status = CatchRefusal([&] {
      const Array array = Must(weight->second.value);
      Expect(array.shape().size() == layout->sizes.size() + (layout->is_complex ? 1 : 0),
             "its rank is not what the graph says");
      const bool is_kept = kept_.contains(name);
      const auto shares_memory = [&](const auto& other) {
        return other.second.storage == weight->second.storage;
      };
      RefuseIf(is_kept && std::ranges::count_if(program_.weights, shares_memory) > 1,
               "a buffer that changes, and shares memory with another");
      inputs_[place] =
          graphs_.Own(is_kept ? Must(state_.Read(name, array)) : writer_.Constant(array), *layout);
    });
    faults_.Add(absl::StrCat("weight '", name, "'"), status);
    if (!status.ok()) inputs_[place] = graphs_.StandIn(*layout);
  }

  // A graph that has been decomposed gives what it changes as outputs.
  void Update(const Port& port, const Value& value) {
    for (size_t place = 0; place < inputs_.size(); ++place) {
      const bool is_weight = port.role == Port::Role::kWeight;
      const std::string& name =
          is_weight ? program_.inputs[place].name : program_.graph.inputs[place].text;
      Tensor* tensor = inputs_[place].tensor;
      if (name != port.name || tensor == nullptr) continue;
      const TypedValue old = tensor->Read();
      return tensor->Write(writer_,
                           Must(Converted(writer_, value, old.dtype()).BroadcastTo(old.sizes())));
    }
    throw Refusal(InvalidError("an output updates '", port.name, "', which is no input"));
  }

  void AddOutputs(const std::vector<Value>& values) {
    std::vector<const Path*> paths;
    for (size_t i = 0; i < values.size(); ++i) {
      const Port& port = program_.outputs[i];
      RefuseIf(port.role == Port::Role::kOther, "hone does not support an output of the kind ",
               port.name);
      if (port.role != Port::Role::kUser) {
        Update(port, values[i]);
      } else if (values[i].IsNumber() || values[i].IsTensor()) {
        if (values[i].is_complex)
          faults_.Add("an output",
                      UnsupportedError("a complex output; give torch.view_as_real of it"));
        outputs_.push_back(values[i].IsNumber()
                               ? Must(Converted(writer_, values[i], TypeOfNumber(values[i])))
                               : values[i].computed.value_or(TypedValue()));
        paths.push_back(&port.path);
      }
    }
    for (const Path* path : paths)
      names_.push_back(OutputName(*path, names_.size(), paths.size() == 1));
    Values last;
    for (size_t place = 0; place < inputs_.size(); ++place) {
      Tensor* tensor = inputs_[place].tensor;
      if (tensor == nullptr || !tensor->was_written()) continue;
      if (program_.inputs[place].role == Port::Role::kWeight) {
        written_.insert(program_.inputs[place].name);
        last.push_back(tensor->Read());
      } else {
        outputs_.push_back(tensor->Read());
        names_.push_back(InputName(place) + ".updated");
      }
    }
    Expect(!outputs_.empty(), "the model has no outputs");
    outputs_[0] = Enforce(writer_, conditions_, outputs_[0]);
    if (written_ == kept_) state_.Finish(last, outputs_, names_);
  }

  const Program& program_;
  std::set<std::string> kept_;
  std::set<std::string> written_;
  ops::GraphBuilder builder_;
  KnownValues known_{builder_};
  FormulaWriter writer_{NetworkWriter(builder_), known_};
  Faults faults_;
  GraphWriter graphs_{writer_, faults_};
  OwnState state_{writer_};
  std::vector<Value> inputs_;
  std::vector<Condition> conditions_;
  Values outputs_;
  std::vector<std::string> names_;
};

}  // namespace

absl::StatusOr<Module> ImportProgram(const Program& program, const LoadOptions& options,
                                     Refusals* refusals) {
  // Which weights change shows only once the graph has been written.
  ProgramImporter importer(program, {});
  absl::StatusOr<Module> module = importer.Run(options);
  if (refusals != nullptr) *refusals = importer.faults().refusals();
  if (!module.ok() || importer.written().empty()) return module;
  return ProgramImporter(program, importer.written()).Run(options);
}

}  // namespace hone::frontend::torch
