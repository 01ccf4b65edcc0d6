// The module of one circuit.
#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "hardware/verilog/module_text.h"
#include "hardware/verilog/verilog.h"

namespace hone::hardware {
namespace {

std::string ImageOf(const Table& table) {
  const auto& [values, range] = *table.weights;
  const int bits = range.Bits();
  std::string image;
  for (int64_t word = 0; word < table.Words(); ++word) {
    int64_t start = 0;
    for (int64_t rest = word, axis = std::ssize(table.extents) - 1; axis >= 0;
         rest /= table.extents[axis--])
      start += rest % table.extents[axis] * table.strides[axis];
    unsigned digit = 0;
    for (int64_t bit = table.WordBits() - 1; bit >= 0; --bit) {
      // A position outside is under a select that never takes it.
      const int64_t position =
          std::clamp<int64_t>(start + table.columns[bit / bits], 0, values.size() - 1);
      const Wide value = ValueOf(values.type(), values.GetInt(position));
      digit = 2 * digit + static_cast<unsigned>((value >> static_cast<int>(bit % bits)) & 1);
      if (bit % 4 == 0) image += "0123456789abcdef"[std::exchange(digit, 0)];
    }
    image += '\n';
  }
  return image;
}

class UnitWriter {
 public:
  UnitWriter(const Design& design, size_t unit, std::string module)
      : unit_(design.dataflow->units[unit]),
        circuit_(design.circuits[unit]),
        luts_for_block_(design.LutsForBlockIn(unit)),
        module_(std::move(module)),
        out_(circuit_.nets) {}

  void Write(Files& files) && {
    DeclareSignals();
    WriteLoops();
    out_.Heading("The pipeline.");
    for (const NetId net : circuit_.LiveNets()) out_.Define(net);
    for (size_t i = 0; i < circuit_.accumulators.size(); ++i) {
      const auto& [range, next] = circuit_.accumulators[i];
      OnEachEdge(AccumulatorSignal(i), " <= ", out_.Bits(next, range.Bits()), ";");
    }
    for (size_t i = 0; i < circuit_.tables.size(); ++i) WriteTable(i, files);
    std::string has_inputs = "1'b1";
    for (size_t i = 0; i < circuit_.windows.size(); ++i) {
      WriteWindow(i);
      has_inputs = (i == 0 ? "" : has_inputs + " && ") + WindowSignal(i, "is_ready");
    }
    out_.Heading("A group starts with all that it needs, and then never waits.");
    out_.Line("assign step = !", kFirstStepSignal, " || (", has_inputs, " && out_room);");
    if (IsPort()) {
      out_.Line("assign out_valid = ", has_inputs, " && !reset;");
      out_.Line("assign out_data = ", out_.Bits(circuit_.results[0], OutputBits()), ";");
      out_.Line("assign out_last = is_last_group;");
    } else {
      WriteResults();
    }
    files[module_ + ".v"] = Header() + std::move(out_).Finish();
  }

 private:
  bool IsPort() const { return unit_.kind == Unit::Kind::kOutput; }
  int OutputBits() const {
    return IsPort() ? 8 * static_cast<int>(ByteWidth(unit_.type)) : unit_.range.Bits();
  }
  template <typename... Words>
  void OnEachEdge(const Words&... words) {
    out_.Line("always @(posedge clock) ", words...);
  }

  std::string Header() const {
    std::vector<std::string> ports = {"input wire clock", "input wire reset"};
    for (size_t i = 0; i < circuit_.windows.size(); ++i) {
      ports.insert(
          ports.end(),
          {"output wire " + WindowSignal(i, "room"), "input wire " + WindowSignal(i, "promise"),
           "input wire " + WindowSignal(i, "valid"),
           "input wire " + Bus(circuit_.windows[i].element_bits) + WindowSignal(i, "data")});
    }
    ports.insert(
        ports.end(),
        {"input wire out_room", IsPort() ? "output wire out_last" : "output wire out_promise",
         "output wire out_valid", "output wire " + Bus(OutputBits()) + "out_data"});
    return absl::StrCat("// Made by hone: ", circuit_.groups, " groups of ", circuit_.steps,
                        " steps, each of which yields ", circuit_.lanes,
                        " of the elements.\nmodule ", module_, " (\n    ",
                        absl::StrJoin(ports, ",\n    "), "\n);\n");
  }

  void DeclareSignals() {
    out_.Line("wire step;");
    const auto declare = [&](const char* kind, int64_t bits, const std::string& name) {
      out_.Line(kind, Bus(bits), name, ";");
      out_.LeaveUnread(name);
    };
    for (size_t i = 0; i < circuit_.counters.size(); ++i)
      declare("reg ", circuit_.counters[i].range.Bits(), CounterSignal(i));
    for (size_t i = 0; i < circuit_.accumulators.size(); ++i)
      declare("reg ", circuit_.accumulators[i].range.Bits(), AccumulatorSignal(i));
    for (size_t i = 0; i < circuit_.tables.size(); ++i)
      declare("reg ", circuit_.tables[i].WordBits(), TableSignal(i));
    for (size_t i = 0; const Window& window : circuit_.windows) {
      for (size_t port = 0; port < window.ports.size(); ++port)
        declare(IsPort() ? "wire " : "reg ", MemoryShape::Of(window).word_bits,
                PortSignal(i, port));
      ++i;
    }
  }

  std::string CounterIs(size_t loop, int64_t value) const {
    return CounterSignal(loop) + " == " + Literal(value, circuit_.counters[loop].range.Bits());
  }

  void WriteLoops() {
    out_.Heading("Loops of ", absl::StrJoin(circuit_.loops, " by "),
                 ". The later counters follow weighted sums of theirs.");
    std::vector<std::string> first_step;
    std::vector<std::string> last_step;
    std::vector<std::string> last_group;
    for (int loop = 0; loop < std::ssize(circuit_.loops); ++loop) {
      const std::string name = absl::StrCat("ends_loop", loop);
      out_.Line("wire ", name, " = ", CounterIs(loop, circuit_.loops[loop] - 1), ";");
      (loop < circuit_.group_loops ? last_group : last_step).push_back(name);
      if (loop >= circuit_.group_loops) first_step.push_back(CounterIs(loop, 0));
    }
    for (const auto& [name, parts] : {std::pair(kFirstStepSignal, first_step),
                                      {"is_last_step", last_step},
                                      {"is_last_group", last_group}}) {
      out_.Line("wire ", name, " = ", parts.empty() ? "1'b1" : absl::StrJoin(parts, " && "), ";");
    }
    out_.Line("wire ends_inference = step && is_last_step && is_last_group;");
    out_.LeaveUnread("ends_inference");
    for (size_t i = 0; i < circuit_.counters.size(); ++i) {
      const auto& [weights, range] = circuit_.counters[i];
      const int bits = range.Bits();
      // The innermost loop that is not at its end steps, and those inside it go back.
      std::string change;
      Wide back = 0;
      for (int loop = static_cast<int>(weights.size()) - 1; loop >= 0; --loop) {
        absl::StrAppend(&change, "!ends_loop", loop, " ? ", Literal(weights[loop] - back, bits),
                        " : ");
        back += Wide(weights[loop]) * (circuit_.loops[loop] - 1);
      }
      const std::string name = CounterSignal(i);
      OnEachEdge("if (reset) ", name, " <= ", Literal(0, bits), ";\n    else if (step) ", name,
                 " <= ", name, " + (", change, Literal(-back, bits), ");");
    }
  }

  void WriteTable(size_t index, Files& files) {
    const Table& table = circuit_.tables[index];
    const std::string name = absl::StrCat("table", index);
    const std::string image = absl::StrCat(module_, "_", name, ".mem");
    files[image] = ImageOf(table);
    out_.Heading("Constants, ", table.columns.size(), " in a word.");
    out_.Line("(* rom_style = \"",
              MemoryShape::Of(table).IsBlockRam(luts_for_block_) ? "block" : "logic", "\" *) reg ",
              Bus(table.WordBits()), name, " [0:", table.Words() - 1, "];");
    out_.Line("initial $readmemh(\"", image, "\", ", name, ");");
    OnEachEdge(TableSignal(index), " <= ", name, "[",
               out_.Bits(table.address, AddressBits(table.Words())), "];");
  }

  void WriteWindow(size_t index) {
    const Window& window = circuit_.windows[index];
    const auto signal = [&](std::string_view part) { return WindowSignal(index, part); };
    const int64_t capacity = window.words * window.banks;
    // Positions wrap, and no two that are compared are further apart than this allows.
    const int bits = AddressBits(2 * window.elements + capacity) + 2;
    const auto counting = [&](std::string_view part, const std::string& when, int64_t amount,
                              int width) {
      out_.Register(signal(part), width,
                    absl::StrCat(signal(part), " + (", when, " ? ", Literal(amount, width), " : ",
                                 Literal(0, width), ")"));
    };
    out_.Heading("A ring of ", capacity, " of the ", window.elements, " elements of unit ",
                 window.source, ", ", window.banks, " in a word.");
    const std::string word = GatherWord(index);
    counting("origin", "ends_inference", window.elements, bits);
    counting("promised", signal("promise"), window.sender_lanes, bits);
    counting("arrived", signal("writes"), window.banks, bits);
    out_.Line("wire ", Bus(bits), signal("floor"), " = ", signal("origin"), " + ",
              out_.Bits(window.floor, bits), ";");
    const std::string floor = out_.Delayed(signal("floor"), bits, window.hold);
    const auto is_not_negative = [&](std::string_view part, const std::string& difference) {
      out_.Line("wire ", Bus(bits), signal(part), " = ", difference, ";");
      out_.LeaveUnread(signal(part));
      return absl::StrCat("!", signal(part), "[", bits - 1, "];");
    };
    out_.Line("wire ", signal("is_ready"), " = ",
              is_not_negative("surplus", absl::StrCat(signal("arrived"), " - ", signal("origin"),
                                                      " - ", out_.Bits(window.needed, bits))));
    out_.Line("assign ", signal("room"), " = ",
              is_not_negative(
                  "spare", absl::StrCat(floor, " + ", Literal(capacity - window.sender_lanes, bits),
                                        " - ", signal("promised"))));

    const int address_bits = AddressBits(window.words);
    counting("head", signal("writes"), 1, address_bits);
    out_.LeaveUnread(word);
    out_.LeaveUnread(signal("head"));
    counting("start", "ends_inference", window.elements / window.banks, address_bits);
    out_.LeaveUnread(out_.Delayed(signal("start"), address_bits, window.hold));
    for (size_t port = 0; port < window.ports.size(); ++port) WriteRing(index, port, word);
  }

  // Gives the word that the window is written with.
  std::string GatherWord(size_t index) {
    const Window& window = circuit_.windows[index];
    const auto signal = [&](std::string_view part) { return WindowSignal(index, part); };
    if (window.banks == 1) {
      out_.Line("wire ", signal("writes"), " = ", signal("valid"), ";");
      return signal("data");
    }
    const int bits = AddressBits(window.banks);
    const int64_t word_bits = window.banks * window.element_bits;
    out_.Line("wire ", signal("writes"), ";");
    out_.Register(
        signal("bank"), bits,
        absl::StrCat(signal("writes"), " ? ", Literal(0, bits), " : ", signal("valid"), " ? ",
                     signal("bank"), " + ", Literal(1, bits), " : ", signal("bank")));
    out_.Line("assign ", signal("writes"), " = ", signal("valid"), " && ", signal("bank"),
              " == ", Literal(window.banks - 1, bits), ";");
    out_.Line("reg ", Bus(word_bits - window.element_bits), signal("earlier"), ";");
    out_.Line("wire ", Bus(word_bits), signal("gathered"), " = {", signal("data"), ", ",
              signal("earlier"), "};");
    OnEachEdge("if (", signal("valid"), ") ", signal("earlier"), " <= ", signal("gathered"), "[",
               word_bits - 1, ":", window.element_bits, "];");
    return signal("gathered");
  }

  void WriteRing(size_t index, size_t port, const std::string& word) {
    const Window& window = circuit_.windows[index];
    const MemoryShape shape = MemoryShape::Of(window);
    const std::string ring = WindowSignal(index, absl::StrCat("ring", port));
    out_.Line("(* no_rw_check, ram_style = \"",
              shape.IsBlockRam(luts_for_block_) ? "block" : "distributed", "\" *) reg ",
              Bus(shape.word_bits), ring, " [0:", window.words - 1, "];");
    OnEachEdge("if (", WindowSignal(index, "writes"), ") ", ring, "[", WindowSignal(index, "head"),
               "] <= ", word, ";");
    // The inference's start, as it was when the address's step began.
    const int time = circuit_.nets[window.ports[port]].time;
    const std::string start =
        WindowSignal(index, time == 0 ? "start" : absl::StrCat("start_", time));
    const int bits = AddressBits(window.words);
    out_.Line("wire ", Bus(bits), ring, "_address = ", start, " + ",
              out_.Bits(window.ports[port], bits), ";");
    const std::string read = absl::StrCat(ring, "[", ring, "_address];");
    if (IsPort()) {
      out_.Line("assign ", PortSignal(index, port), " = ", read);
    } else {
      OnEachEdge(PortSignal(index, port), " <= ", read);
    }
  }

  void WriteResults() {
    const int bits = OutputBits();
    const int64_t all_bits = circuit_.lanes * bits;
    const int depth = circuit_.latency + static_cast<int>(circuit_.lanes) - 1;
    out_.Line("assign out_promise = step && ", kFirstStepSignal, ";");
    out_.Heading("Its results leave one by one. Bit n is set n cycles after a group's last step.");
    out_.Line("wire ", Bus(depth + 1), "finished;");
    out_.Register("finished_earlier", depth, absl::StrCat("finished[", depth - 1, ":0]"));
    out_.Line("assign finished = {finished_earlier, step && is_last_step};");
    std::vector<std::string> results;
    for (const NetId result : circuit_.results)
      results.insert(results.begin(), out_.Bits(result, bits));
    const std::string all = absl::StrCat("{", absl::StrJoin(results, ", "), "}");
    out_.Line("reg ", Bus(all_bits), "leaving;");
    OnEachEdge("leaving <= ",
               circuit_.lanes == 1 ? all
                                   : absl::StrCat("finished[", circuit_.latency - 1, "] ? ", all,
                                                  " : leaving >> ", bits),
               ";");
    out_.Line("assign out_valid = |finished[", depth, ":", circuit_.latency, "];");
    out_.Line("assign out_data = leaving[", bits - 1, ":0];");
  }

  const Unit& unit_;
  const Circuit& circuit_;
  int64_t luts_for_block_;
  std::string module_;
  ModuleText out_;
};

}  // namespace

void WriteUnit(const Design& design, size_t unit, const std::string& module, Files& files) {
  UnitWriter(design, unit, module).Write(files);
}

}  // namespace hone::hardware
