#include "compiler/frontend/tflite/import.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/frontend/formulas/control_writer.h"
#include "compiler/frontend/own_state.h"
#include "compiler/frontend/signature.h"
#include "compiler/frontend/tflite/operators.h"

namespace hone::frontend::tflite {
namespace {

// Subgraphs are inlined and loops unrolled, so a small file may stand for a huge graph.
constexpr int kDeepestSubgraph = 100;
constexpr int64_t kMostOperations = 1'000'000;

Signature ChooseSignature(const Model& model, const std::string& key) {
  const auto found = std::ranges::find(model.signatures, key, &Signature::key);
  if (!key.empty()) {
    const auto list = [](std::string* out, const Signature& signature) {
      absl::StrAppend(out, "'", signature.key, "'");
    };
    Expect(found != model.signatures.end(), "--entry: there is no signature '", key,
           "'; the model has ",
           model.signatures.empty() ? "none" : absl::StrJoin(model.signatures, ", ", list));
    return *found;
  }
  const Subgraph& first = model.subgraphs[0];
  const auto named = [&](const Ints& numbers) {
    std::vector<std::pair<std::string, int64_t>> ports;
    for (const int64_t number : numbers) {
      const std::string& name = first.tensors[number].name;
      ports.emplace_back(name.empty() ? absl::StrCat("tensor", number) : name, number);
    }
    return ports;
  };
  return {.inputs = named(first.inputs), .outputs = named(first.outputs)};
}

// Goes on after a fault, so as to find the others.
class ModelImporter {
 public:
  ModelImporter(const Model& model, const LoadOptions& options)
      : model_(model), options_(options) {}

  const Faults& faults() const { return faults_; }

  absl::StatusOr<Module> Run() {
    Values outputs;
    std::vector<std::string> names;
    const absl::Status status = CatchRefusal([&] {
      const Signature signature = ChooseSignature(model_, options_.entry);
      Frame frame = {model_.subgraphs[signature.subgraph]};
      AddInputs(signature, frame);
      WriteOperations(frame);
      for (const auto& [name, number] : signature.outputs) {
        if (frame.subgraph.tensors[number].is_complex)
          faults_.Add(absl::StrCat("output '", name, "'"), UnsupportedError("a complex output"));
        outputs.push_back(Read(number, frame));
        names.push_back(name);
      }
      Expect(!outputs.empty(), "the model has no outputs");
    });
    if (!faults_.empty()) return faults_.Report();
    HONE_RETURN_IF_ERROR(status);
    Values last;
    for (const std::string& name : variable_names_) last.push_back(variables_.at(name));
    state_.Finish(last, outputs, names);
    return FinishModule(writer_, outputs, std::move(names));
  }

 private:
  // A value that a fault kept from being written is Faults::Reported().
  struct Frame {
    const Subgraph& subgraph;
    int depth = 0;
    bool is_in_block = false;
    bool initializes = false;
    std::map<int64_t, ValueOr> values = {};
    std::map<int64_t, std::string> handles = {};  // The variables that tensors stand for.
  };

  void AddInputs(const Signature& signature, Frame& frame) {
    std::vector<DeclaredInput> declared;
    for (const auto& [name, number] : signature.inputs) {
      const TensorInfo& tensor = frame.subgraph.tensors[number];
      std::vector<DeclaredDimension> dimensions;
      for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        Expect(tensor.shape[axis] >= 0, "input '", name, "' has a negative size");
        const bool is_open = tensor.open_shape[axis] == kOpenSize;
        // Inputs share their first size, most likely.
        const std::string symbol = axis == 0 ? "batch" : absl::StrCat(name, "_", axis);
        dimensions.push_back(
            {is_open && !options_.is_embedded ? std::nullopt : std::optional(tensor.shape[axis]),
             is_open ? symbol : ""});
      }
      declared.push_back({name, std::move(dimensions)});
    }
    const std::vector<Shape> shapes = Must(ResolveInputShapes(declared, options_));
    for (size_t i = 0; const auto& [name, number] : signature.inputs) {
      const TensorInfo& tensor = frame.subgraph.tensors[number];
      ValueOr input = tensor.type.ok() ? WriteInput(writer_, declared[i], *tensor.type, shapes[i])
                                       : tensor.type.status();
      if (tensor.is_complex) input = UnsupportedError("a complex input");
      faults_.Add(absl::StrCat("input '", name, "'"), input.status());
      frame.values.emplace(number, input.ok() ? input : Faults::Reported());
      ++i;
    }
  }

  TypedValue& Declare(const std::string& name, const Array& first, const Frame& frame) {
    RefuseIf(frame.is_in_block, "a variable in a branch or a loop");
    if (!variables_.contains(name)) {
      variables_.emplace(name, Must(state_.Read(name, first)));
      variable_names_.push_back(name);
    }
    return variables_.at(name);
  }

  // A recurrent layer's state, which starts as zeros.
  TypedValue& VariableTensor(int64_t number, const Frame& frame) {
    const TensorInfo& tensor = frame.subgraph.tensors[number];
    const Type type = Type::Tensor(Must(tensor.type), tensor.shape);
    RefuseIf(tensor.IsQuantized() || type.HasOpenSize(),
             "a variable that is quantised, or whose size varies");
    Must(type.Check());
    Must(CheckTableSize(ElementCount(tensor.shape)));
    return Declare(absl::StrCat(tensor.name, "#", number), Array(type.dtype(), tensor.shape),
                   frame);
  }

  TypedValue Read(int64_t number, Frame& frame) {
    const TensorInfo& tensor = frame.subgraph.tensors[number];
    if (const auto found = frame.values.find(number); found != frame.values.end())
      return Must(found->second);
    if (tensor.is_variable) return VariableTensor(number, frame);
    if (!tensor.data)
      throw Refusal(InvalidError("it reads '", tensor.name, "', which nothing has written"));
    return Must(frame.values[number] = writer_.Constant(Must(*tensor.data)));
  }

  void WriteOperations(Frame& frame) {
    for (const Operation& operation : frame.subgraph.operations) {
      Expect(++operation_count_ <= kMostOperations,
             "with its subgraphs and loops, the model has over ", kMostOperations, " operators");
      const std::string name = operation.outputs.empty()
                                   ? operation.op
                                   : frame.subgraph.tensors[operation.outputs[0]].name;
      builder_.SetSources({name});
      Values outputs;
      const absl::Status status = CatchRefusal([&] { outputs = WriteOperation(operation, frame); });
      if (absl::IsNotFound(status)) {
        faults_.AddUnknownOperator(operation.op, name);
      } else {
        faults_.Add(operation.op, name, status);
      }
      for (size_t i = 0; i < operation.outputs.size(); ++i) {
        if (!status.ok() || i < outputs.size())
          frame.values[operation.outputs[i]] =
              status.ok() ? ValueOr(outputs[i]) : Faults::Reported();
      }
    }
  }

  Values WriteOperation(const Operation& operation, Frame& frame) {
    const std::string& name = operation.op;
    if (name == "VAR_HANDLE" || name.ends_with("_VARIABLE")) return UseVariable(operation, frame);
    const LiteOperator* op = FindLiteOperator(name);
    const bool has_subgraphs =
        name == "IF" || name == "WHILE" || name == "CALL_ONCE" || name == "STABLEHLO_COMPOSITE";
    if (op == nullptr && !has_subgraphs) throw Refusal(absl::NotFoundError(""));
    Inputs inputs;
    for (const int64_t number : operation.inputs)
      inputs.push_back(number < 0 ? std::nullopt : std::optional(Read(number, frame)));
    LiteCall call(writer_, frame.subgraph, operation, inputs);
    if (has_subgraphs) return WriteControl(call, frame);
    Values outputs = Convert(*op, call, options_.is_embedded);
    // The last states follow a recurrent layer's outputs.
    for (size_t next = operation.outputs.size(); const int64_t number : operation.inputs) {
      if (number >= 0 && frame.subgraph.tensors[number].is_variable && next < outputs.size())
        VariableTensor(number, frame) = outputs[next++];
    }
    return outputs;
  }

  Values UseVariable(const Operation& operation, Frame& frame) {
    enum : uint8_t { kContainer, kSharedName };
    if (operation.op == "VAR_HANDLE") {
      frame.handles[operation.outputs.at(0)] =
          operation.options.Text(kContainer) + operation.options.Text(kSharedName);
      return {};
    }
    RefuseIf(frame.is_in_block || !frame.handles.contains(operation.inputs.at(0)),
             "a variable in a branch or a loop");
    const std::string& name = frame.handles.at(operation.inputs[0]);
    RefuseIf(
        !variables_.contains(name) && !(frame.initializes && operation.op == "ASSIGN_VARIABLE"),
        "a variable with no first value");
    if (operation.op == "READ_VARIABLE") return {variables_.at(name)};
    Expect(operation.inputs.at(1) >= 0, "it lacks a value");
    const TypedValue value = Read(operation.inputs[1], frame);
    if (!frame.initializes) {
      variables_.at(name) = Must(writer_.Reshape(value, variables_.at(name).sizes()));
    } else if (const Array* constant = builder_.ConstantOf(value.id)) {
      Declare(name, Array(*constant), frame);
    } else {
      RefuseIf(!known_.IsKnown(value.id), "a first value that is no constant");
      Declare(name, Must(known_.Evaluate(value.id)), frame);
    }
    return {};
  }

  Values WriteSubgraph(int64_t number, const Values& inputs, const Frame& outer,
                       std::string_view op) {
    Frame frame = {.subgraph = model_.subgraphs.at(number),
                   .depth = outer.depth + 1,
                   .is_in_block = outer.is_in_block || op == "IF" || op == "WHILE",
                   .initializes = op == "CALL_ONCE"};
    Expect(frame.depth <= kDeepestSubgraph, "subgraphs are recursive, or nested more than ",
           kDeepestSubgraph, " deep");
    Expect(inputs.size() == frame.subgraph.inputs.size(), "its subgraph takes ",
           frame.subgraph.inputs.size(), " inputs, not ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      frame.values.emplace(frame.subgraph.inputs[i], inputs[i]);
    WriteOperations(frame);
    Values outputs;
    for (const int64_t output : frame.subgraph.outputs) outputs.push_back(Read(output, frame));
    return outputs;
  }

  Values WriteControl(LiteCall& call, const Frame& frame) {
    Values inputs;
    for (int i = call.op() == "IF" ? 1 : 0; i < call.input_count(); ++i)
      inputs.push_back(Must(call.In(i)));
    // The first options are the numbers of subgraphs.
    const auto write = [&](int field, const Values& values) {
      return WriteSubgraph(call.Int(field), values, frame, call.op());
    };
    if (call.op() == "IF")
      return Must(WriteIf(
          call, call.In(0), [&] { return write(0, inputs); }, [&] { return write(1, inputs); }));
    if (call.op() != "WHILE") return write(call.op() == "CALL_ONCE" ? 0 : 1, inputs);
    const auto step = [&](const Term& /*index*/, const Values& state) {
      const Values next = write(1, state);
      return LoopStep{.state = next, .goes_on = write(0, next).at(0)};
    };
    return Must(WriteLoop(call, call.SizeScalar(DType::kInt64, INT64_MAX), write(0, inputs).at(0),
                          inputs, step));
  }

  const Model& model_;
  const LoadOptions& options_;
  ops::GraphBuilder builder_;
  KnownValues known_{builder_};
  FormulaWriter writer_{NetworkWriter(builder_), known_};
  OwnState state_{writer_};
  std::map<std::string, TypedValue> variables_;
  std::vector<std::string> variable_names_;  // In the order of `state_`.
  int64_t operation_count_ = 0;
  Faults faults_;
};

}  // namespace

absl::StatusOr<Module> ImportModel(const Model& model, const LoadOptions& options,
                                   Refusals* refusals) {
  ModelImporter importer(model, options);
  absl::StatusOr<Module> module = importer.Run();
  if (refusals != nullptr) *refusals = importer.faults().refusals();
  return module;
}

}  // namespace hone::frontend::tflite
