// The top module, which joins the units to each other and to AXI4-Stream ports.
#include <regex>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "hardware/verilog/module_text.h"
#include "hardware/verilog/verilog.h"

namespace hone::hardware {
namespace {

class TopWriter {
 public:
  TopWriter(const Design& design, const std::string& name)
      : design_(design),
        units_(design.dataflow->units),
        name_(name),
        prefixes_(PortPrefixes(*design.dataflow)),
        rooms_(units_.size()) {}

  std::string Write() && {
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (units_[unit].kind != Unit::Kind::kOutput) DeclareStream(unit);
      if (units_[unit].kind == Unit::Kind::kInput) {
        AddInput(unit);
      } else {
        AddInstance(unit);
      }
    }
    body_ += "\n  // A unit goes on when all of its readers have room.\n";
    for (size_t unit = 0; unit < units_.size(); ++unit) {
      if (units_[unit].kind == Unit::Kind::kOutput) continue;
      if (rooms_[unit].empty()) {
        rooms_[unit] = {"1'b1"};
        body_ += absl::Substitute("  wire unused$0 = &{1'b0, u$0_promise, u$0_valid, u$0_data};\n",
                                  unit);
      }
      absl::StrAppend(&body_, "  assign u", unit, "_room = ", absl::StrJoin(rooms_[unit], " && "),
                      ";\n");
    }
    return absl::StrCat("// Made by hone. It takes an inference every ", design_.interval,
                        " cycles. The reset is synchronous.\nmodule ", TopModule(name_), " (\n    ",
                        absl::StrJoin(ports_, ",\n    "), "\n);\n  wire reset = !aresetn;\n", body_,
                        "endmodule\n");
  }

 private:
  void DeclareStream(size_t unit) {
    body_ += absl::Substitute("\n  wire u$0_room, u$0_promise, u$0_valid;\n  wire $1u$0_data;\n",
                              unit, Bus(units_[unit].range.Bits()));
  }

  void AddPort(size_t unit, const std::string& forward, const std::string& backward) {
    const std::string& prefix = prefixes_[unit];
    ports_.insert(
        ports_.end(),
        {forward + " wire " + Bus(8 * ByteWidth(units_[unit].type)) + prefix + "_tdata",
         forward + " wire " + prefix + "_tvalid", backward + " wire " + prefix + "_tready"});
  }

  void AddInput(size_t unit) {
    AddPort(unit, "input", "output");
    body_ += absl::Substitute(
        "  assign $1_tready = u$0_room && aresetn;\n"
        "  assign u$0_valid = $1_tvalid && u$0_room;\n"
        "  assign u$0_promise = u$0_valid;\n"
        "  assign u$0_data = $2$1_tdata;\n",
        unit, prefixes_[unit], units_[unit].type == DType::kBool ? "|" : "");
  }

  void AddInstance(size_t unit) {
    std::vector<std::string> wires = {".clock(aclk), .reset(reset)"};
    const std::vector<Window>& windows = design_.circuits[unit].windows;
    for (size_t i = 0; i < windows.size(); ++i) {
      const std::string room = absl::StrCat("u", unit, "_", WindowSignal(i, "room"));
      absl::StrAppend(&body_, "  wire ", room, ";\n");
      rooms_[windows[i].source].push_back(room);
      wires.push_back(absl::Substitute(
          ".$0room($1), .$0promise(u$2_promise), .$0valid(u$2_valid), .$0data(u$2_data)",
          WindowSignal(i, ""), room, windows[i].source));
    }
    if (units_[unit].kind == Unit::Kind::kOutput) {
      AddPort(unit, "output", "input");
      ports_.push_back("output wire " + prefixes_[unit] + "_tlast");
      wires.push_back(absl::Substitute(
          ".out_room($0_tready), .out_last($0_tlast), .out_valid($0_tvalid), .out_data($0_tdata)",
          prefixes_[unit]));
    } else {
      wires.push_back(
          absl::Substitute(".out_room(u$0_room), .out_promise(u$0_promise), .out_valid(u$0_valid), "
                           ".out_data(u$0_data)",
                           unit));
    }
    absl::StrAppend(&body_, "  ", UnitModule(name_, unit), " unit", unit, " (\n      ",
                    absl::StrJoin(wires, ",\n      "), ");\n");
  }

  const Design& design_;
  const std::vector<Unit>& units_;
  const std::string& name_;
  std::vector<std::string> prefixes_;
  std::vector<std::vector<std::string>> rooms_;
  std::vector<std::string> ports_ = {"input wire aclk", "input wire aresetn"};
  std::string body_;
};

}  // namespace

std::string TopModule(const std::string& name) { return "hone_" + name; }

std::string UnitModule(const std::string& name, size_t unit) {
  return absl::StrCat(TopModule(name), "_unit", unit);
}

bool NamesUnit(const std::string& name) {
  return std::regex_match(name, std::regex(R"(.+_unit\d+)"));
}

bool IsFileOfUnit(std::string_view file, const std::string& name) {
  return std::regex_match(file.begin(), file.end(),
                          std::regex(TopModule(name) + R"(_unit\d+(\.v|_table\d+\.mem))"));
}

std::vector<std::string> PortPrefixes(const Dataflow& dataflow) {
  constexpr size_t kLongestName = 48;
  std::vector<std::string> prefixes(dataflow.units.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < prefixes.size(); ++i) {
    const Unit& unit = dataflow.units[i];
    if (unit.kind == Unit::Kind::kCompute) continue;
    std::string plain = unit.kind == Unit::Kind::kInput ? "s_axis_" : "m_axis_";
    for (const char c : unit.name.substr(0, kLongestName))
      plain += absl::ascii_isalnum(c) ? c : '_';
    prefixes[i] = plain;
    // Some tools take no notice of case.
    for (int copy = 2; !taken.insert(absl::AsciiStrToLower(prefixes[i])).second; ++copy)
      prefixes[i] = absl::StrCat(plain, "_", copy);
  }
  return prefixes;
}

Files WriteDesign(const Design& design, const std::string& name) {
  Files files = {{TopModule(name) + ".v", TopWriter(design, name).Write()}};
  for (size_t unit = 0; unit < design.circuits.size(); ++unit) {
    if (design.dataflow->units[unit].kind != Unit::Kind::kInput)
      WriteUnit(design, unit, UnitModule(name, unit), files);
  }
  return files;
}

}  // namespace hone::hardware
