#include <algorithm>
#include <string>
#include <vector>

#include "compiler/language/passes.h"

namespace hone::language {
namespace {

// Numbers type variables in the order in which they first appear.
class Renamer {
 public:
  Type Rename(const Type& type) {
    if (type.kind() == Type::Kind::kVariable) {
      const auto position = std::ranges::find(seen_, type.name()) - seen_.begin();
      if (position == std::ssize(seen_)) seen_.push_back(type.name());
      return Type::Variable(std::to_string(position));
    }
    Type renamed = type.MapFields([&](const Type& field) { return Rename(field); });
    if (!type.IsFunction()) return renamed;
    return Type::FunctionOf({renamed.parameters().begin(), renamed.parameters().end()},
                            renamed.result());
  }

 private:
  std::vector<std::string> seen_;
};

// The other types follow from those of the parameters.
bool AreEqual(const Function& a, const Function& b) {
  Renamer ours;
  Renamer theirs;
  return a.result == b.result &&
         std::ranges::equal(a.bindings, b.bindings, [&](const Binding& x, const Binding& y) {
           if (x.node.index() != y.node.index() || x.operands != y.operands) return false;
           if (x.As<ParameterNode>() == nullptr && x.As<ArgumentNode>() == nullptr)
             return x.node == y.node;
           return ours.Rename(x.type) == theirs.Rename(y.type);
         });
}

bool AreEqual(const DataDefinition& a, const DataDefinition& b) {
  const auto whole = [](const DataDefinition& data) {
    std::vector<Type> parts;
    for (const std::string& variable : data.variables) parts.push_back(Type::Variable(variable));
    for (const auto& [name, fields] : data.constructors) parts.push_back(Type::Data(name, fields));
    return Renamer().Rename(Type::Tuple(parts));
  };
  return whole(a) == whole(b);
}

}  // namespace

bool AreStructurallyEqual(const Module& a, const Module& b) {
  const ModuleIndex index(b);
  const auto has_function = [&](const Function& function) {
    const int other = index.PositionOf(function.name);
    return other >= 0 && AreEqual(function, b.functions[other]);
  };
  const auto has_data = [&](const DataDefinition& data) {
    const DataDefinition* other = b.FindData(data.name);
    return other != nullptr && AreEqual(data, *other);
  };
  return a.functions.size() == b.functions.size() && a.data_types.size() == b.data_types.size() &&
         std::ranges::all_of(a.functions, has_function) &&
         std::ranges::all_of(a.data_types, has_data);
}

}  // namespace hone::language
