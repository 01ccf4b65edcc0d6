#include "compiler/loop/words.h"

#include "compiler/tensor/linear_form.h"

namespace hone::loop {

Expr LowerWord(const Expr& word, bool takes_masks) {
  const Expr& first = word[0];
  if (std::ssize(word.operands()) * ByteWidth(first.type()) != ByteWidth(word.type()))
    return ExpandWord(word);
  for (int64_t place = 0; const Expr& element : word.operands()) {
    if (!element.Is(ExprKind::kLoad) || element.id() != first.id() ||
        element.operands().size() != first.operands().size() ||
        (element.operands().size() == 2 && (!takes_masks || element[1] != first[1]))) {
      return ExpandWord(word);
    }
    const LinearForm distance = LinearForm::Of(element[0] - first[0]);
    if (!distance.terms.empty() || distance.constant != place++) return ExpandWord(word);
  }
  return Expr::Make(ExprKind::kWordAt, word.type(), 1, 0, {first});
}

}  // namespace hone::loop
