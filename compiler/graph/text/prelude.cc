#include "compiler/graph/text/prelude.h"

namespace hone {

std::string_view PreludeText() {
  return R"(
type List[A] { Cons(A, List[A]), Nil }
type Option[A] { Some(A), None }
type Tree[A] { Rose(A, List[Tree[A]]) }

def @id[A](%x: A) -> A { %x }
def @compose[A, B, C](%outer: fn (B) -> C, %inner: fn (A) -> B) -> fn (A) -> C {
  fn (%x) { %outer(%inner(%x)) }
}
def @flip[A, B, C](%f: fn (A, B) -> C) -> fn (B, A) -> C { fn (%b, %a) { %f(%a, %b) } }
def @iterate[A](%f: fn (A) -> A, %times: int32) -> fn (A) -> A {
  let %go = fn (%left: int32, %x) { if (%left <= 0) { %x } else { %go(%left - 1, %f(%x)) } };
  fn (%x) { %go(%times, %x) }
}

def @hd[A](%list: List[A]) -> A { match? (%list) { Cons(%first, _) => %first } }
def @tl[A](%list: List[A]) -> List[A] { match? (%list) { Cons(_, %rest) => %rest } }
def @nth[A](%list: List[A], %n: int32) -> A {
  match? (%list) { Cons(%first, %rest) => if (%n == 0) { %first } else { @nth(%rest, %n - 1) } }
}
def @update[A](%list: List[A], %n: int32, %value: A) -> List[A] {
  match? (%list) {
    Cons(%first, %rest) =>
      if (%n == 0) { Cons(%value, %rest) } else { Cons(%first, @update(%rest, %n - 1, %value)) }
  }
}
def @length[A](%list: List[A]) -> int32 {
  let %go = fn (%left, %n: int32) { match (%left) { Cons(_, %rest) => %go(%rest, %n + 1), Nil => %n } };
  %go(%list, 0)
}
def @sum(%list: List[int32]) -> int32 {
  let %go = fn (%left, %total: int32) {
    match (%left) { Cons(%first, %rest) => %go(%rest, %total + %first), Nil => %total }
  };
  %go(%list, 0)
}
def @rev[A](%list: List[A]) -> List[A] {
  let %go = fn (%left, %done) {
    match (%left) { Cons(%first, %rest) => %go(%rest, Cons(%first, %done)), Nil => %done }
  };
  %go(%list, Nil)
}
def @concat[A](%front: List[A], %back: List[A]) -> List[A] {
  match (%front) { Cons(%first, %rest) => Cons(%first, @concat(%rest, %back)), Nil => %back }
}
def @zip[A, B](%left: List[A], %right: List[B]) -> List[(A, B)] {
  match ((%left, %right)) {
    (Cons(%a, %more_a), Cons(%b, %more_b)) => Cons((%a, %b), @zip(%more_a, %more_b)),
    _ => Nil,
  }
}

def @map[A, B](%f: fn (A) -> B, %list: List[A]) -> List[B] {
  match (%list) { Cons(%first, %rest) => Cons(%f(%first), @map(%f, %rest)), Nil => Nil }
}
def @filter[A](%keeps: fn (A) -> bool, %list: List[A]) -> List[A] {
  match (%list) {
    Cons(%first, %rest) =>
      if (%keeps(%first)) { Cons(%first, @filter(%keeps, %rest)) } else { @filter(%keeps, %rest) },
    Nil => Nil,
  }
}
def @foldl[A, B](%f: fn (A, B) -> A, %state: A, %list: List[B]) -> A {
  match (%list) { Cons(%first, %rest) => @foldl(%f, %f(%state, %first), %rest), Nil => %state }
}
def @foldr[A, B](%f: fn (A, B) -> B, %state: B, %list: List[A]) -> B {
  match (%list) { Cons(%first, %rest) => %f(%first, @foldr(%f, %state, %rest)), Nil => %state }
}
def @foldr1[A](%f: fn (A, A) -> A, %list: List[A]) -> A {
  match? (%list) { Cons(%last, Nil) => %last, Cons(%first, %rest) => %f(%first, @foldr1(%f, %rest)) }
}
def @map_accuml[A, B, C](%f: fn (A, B) -> (A, C), %state: A, %list: List[B]) -> (A, List[C]) {
  let %go = fn (%now: A, %left, %done) -> (A, List[C]) {
    match (%left) {
      Cons(%first, %rest) => let %step = %f(%now, %first); %go(%step.0, %rest, Cons(%step.1, %done)),
      Nil => (%now, %done),
    }
  };
  %go(%state, %list, Nil)
}
def @map_accumr[A, B, C](%f: fn (A, B) -> (A, C), %state: A, %list: List[B]) -> (A, List[C]) {
  match (%list) {
    Cons(%first, %rest) =>
      let %later = @map_accumr(%f, %state, %rest);
      let %step = %f(%later.0, %first);
      (%step.0, Cons(%step.1, %later.1)),
    Nil => (%state, Nil),
  }
}
def @unfoldr[A, B](%f: fn (A) -> Option[(A, B)], %state: A) -> List[B] {
  match (%f(%state)) { Some((%next, %item)) => Cons(%item, @unfoldr(%f, %next)), None => Nil }
}
def @unfoldl[A, B](%f: fn (A) -> Option[(A, B)], %state: A) -> List[B] {
  let %go = fn (%now, %done) {
    match (%f(%now)) { Some((%next, %item)) => %go(%next, Cons(%item, %done)), None => %done }
  };
  %go(%state, Nil)
}

def @tmap[A, B](%f: fn (A) -> B, %tree: Tree[A]) -> Tree[B] {
  let %each = fn (%trees) {
    match (%trees) { Cons(%first, %rest) => Cons(@tmap(%f, %first), %each(%rest)), Nil => Nil }
  };
  match (%tree) { Rose(%label, %children) => Rose(%f(%label), %each(%children)) }
}
def @size[A](%tree: Tree[A]) -> int32 {
  let %go = fn (%trees, %n: int32) {
    match (%trees) { Cons(%first, %rest) => %go(%rest, %n + @size(%first)), Nil => %n }
  };
  match (%tree) { Rose(_, %children) => %go(%children, 1) }
}
)";
}

}  // namespace hone
