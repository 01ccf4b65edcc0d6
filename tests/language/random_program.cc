#include "tests/language/random_program.h"

#include <map>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace hone {
namespace {

// A sort is a letter: a Vector, an Integer, a Boolean, a List of vectors, a Reference to one, a
// Function on one, or a Pair of a vector and an integer. In a form, $V is any expression of that
// sort, #V binds a new variable of it until the next |, and $* is of the form's own sort.
using Forms = std::map<char, std::vector<std::string_view>>;

const Forms& Leaves() {
  static const auto* const kForms = new Forms{
      {'V', {"%x", "%y"}},
      {'I', {"%n", "0", "1", "2"}},
      {'B', {"%c", "True", "False"}},
      {'L', {"@repeat(%x, %n)", "Cons(%y, Nil)", "@repeat(%y, 0)"}},
      {'R', {"%cell", "%cell", "ref(%y)"}},
      {'F', {"@halve", "fn (%v: Tensor[(3), float32]) { %v }"}},
      {'P', {"(%x, 1)"}},
  };
  return *kForms;
}

const Forms& Compounds() {
  static const auto* const kForms = new Forms{
      {'V',
       {"($V + $V)", "tanh($V * $V)", "ref_read($R)", "$F($V)", "$P.0", "@foldr(@blend, $V, $L)",
        "@iterate($F, minimum($I, 2))($V)", "ref_read($R)", "$F($V)"}},
      {'I', {"($I + $I)", "($I - 1)", "@length($L)", "$P.1"}},
      {'B', {"($I < $I)", "($I == $I)", "logical_not($B)"}},
      {'L', {"Cons($V, $L)", "@map($F, $L)", "@rev($L)", "@repeat($V, minimum($I, 3))"}},
      {'R', {"ref($V)"}},
      {'F', {"fn (#V: Tensor[(3), float32]) { $V }|", "@compose($F, $F)"}},
      {'P', {"($V, $I)"}},
      {'*',
       {"if ($B) { $* } else { $* }", "match ($L) { Nil => $*, Cons(#V, #L) => $*| }",
        "match (($L, $I)) { (Cons(_, Cons(#V, _)), #I) => $*|, _ => $* }", "@id($*)",
        "{ ref_write($R, $V); $* }", "{ ref_write($R, $V); $* }", "{ $F($V); $* }",
        "match ($P) { (#V, #I) => $*| }"}},
  };
  return *kForms;
}

class Writer {
 public:
  explicit Writer(Random& random) : random_(random) {}

  std::string Expand(std::string_view form, char own, int depth) {
    const size_t outer = scope_.size();
    std::string text;
    for (size_t i = 0; i < form.size(); ++i) {
      if (form[i] == '$') {
        ++i;
        text += Expression(form[i] == '*' ? own : form[i], depth - 1);
      } else if (form[i] == '#') {
        text += Bind(form[++i]);
      } else if (form[i] == '|') {
        scope_.resize(outer);
      } else {
        text += form[i];
      }
    }
    return text;
  }

 private:
  struct Variable {
    char sort;
    std::string name;
  };

  std::string Bind(char sort) {
    return scope_.emplace_back(sort, absl::StrCat("%t", names_++)).name;
  }

  std::string Expression(char sort, int depth) {
    if (depth <= 0 || random_.Chance(0.15)) return Leaf(sort);
    if (!random_.Chance(0.2))
      return Expand(random_.Pick(Compounds().at(random_.Chance(0.35) ? '*' : sort)), sort, depth);
    const char bound = random_.Pick(std::string_view("VILRRFFP"));
    const std::string value = Expression(bound, depth - 1);
    const std::string name = Bind(bound);
    const std::string body = Expression(sort, depth - 1);
    scope_.pop_back();
    return absl::StrCat("{ let ", name, " = ", value, "; ", body, " }");
  }

  std::string Leaf(char sort) {
    std::vector<std::string> names;
    for (const Variable& variable : scope_) {
      if (variable.sort == sort) names.push_back(variable.name);
    }
    if (!names.empty() && random_.Chance(0.8)) return random_.Pick(names);
    return std::string(random_.Pick(Leaves().at(sort)));
  }

  Random& random_;
  std::vector<Variable> scope_;
  int names_ = 0;
};

}  // namespace

std::string RandomProgram(Random& random) {
  return Writer(random).Expand(R"(
def @halve(%v: Tensor[(3), float32]) { %v * 0.5f }
def @blend(%a: Tensor[(3), float32], %b: Tensor[(3), float32]) { %a - @halve(%b) }
def @repeat[A](%item: A, %count: int) -> List[A] {
  if (%count <= 0) { Nil } else { Cons(%item, @repeat(%item, %count - 1)) }
}
def @main(%x: Tensor[(3), float32], %y: Tensor[(3), float32], %n: int, %c: bool) {
  let %cell = ref(%x);
  ($V + $V + ref_read(%cell), $I)
})",
                               'V', 5);
}

}  // namespace hone
