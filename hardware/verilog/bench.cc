// The test bench.
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "hardware/verilog/module_text.h"
#include "hardware/verilog/verilog.h"

namespace hone::hardware {
namespace {

constexpr std::string_view kBench =
    R"(// Made by hone. It sends the input files back to back, and writes and checks the outputs.
// With +stall=PERCENT each port pauses after so many of its elements, and +seed=N chooses which.
module @BENCH;
  parameter IS_ALONE = 1;
  localparam INFERENCES = @INFERENCES;
  localparam [63:0] LONG_PAUSE = 64'd@LONG_PAUSE, PATIENCE = 64'd@PATIENCE;

  reg aclk = 0, aresetn = 0, done = 0, has_failed = 0;
  reg [63:0] cycle = 0, idle = 0, stall, seed;
  initial while (!done) #1 aclk = !aclk;
  initial begin
    if (!$value$plusargs("stall=%d", stall)) stall = 0;
    if (!$value$plusargs("seed=%d", seed)) seed = 0;
  end

  task fail(input [8 * 40 - 1:0] cause);
    begin
      if (!has_failed) $display("@TOP FAILED in cycle %0d: %0s", cycle, cause);
      has_failed = 1;
    end
  endtask

  // Mostly a few cycles, but about once in an inference enough to fill or empty the whole design.
  function [63:0] pause_for(input [63:0] port, input [63:0] element, input [63:0] elements);
    reg [63:0] mixed;
    begin
      mixed = (element + (port << 32) + (seed << 40) + 1) * 64'h9e3779b97f4a7c15;
      mixed = (mixed ^ (mixed >> 31)) * 64'hbf58476d1ce4e5b9 >> 8;
      if (mixed % 100 >= stall) pause_for = 0;
      else if (mixed / 100 % elements == 0) pause_for = (mixed >> 24) % LONG_PAUSE;
      else pause_for = 1 + (mixed >> 24) % 4;
    end
  endfunction
@PORTS
  @TOP design_under_test (
      @WIRES);

  always @(posedge aclk) begin
    aresetn <= 1;
    if (aresetn) cycle <= cycle + 1;
    idle <= aresetn && !(@MOVES) ? idle + 1 : 0;
    if (idle == PATIENCE) fail("nothing moves");
    if (idle == PATIENCE || (@FINISHED)) begin
      $fflush;
      done <= 1;
      if (IS_ALONE && !has_failed) $display("@TOP PASSED");
      if (IS_ALONE) $finish;
    end
  end
endmodule
)";

constexpr std::string_view kPort = R"(
  reg [63:0] @P_count = 0, @P_pause = 0;
  wire @BUS@P_tdata;
  wire @P_tvalid, @P_tready;
  wire @P_moves = aresetn && @P_tvalid && @P_tready;
  always @(posedge aclk)
    if (@P_moves) begin
      @P_count <= @P_count + 1;
      @P_pause <= pause_for(@NUMBER, @P_count, @ELEMENTS);
    end else if (@P_pause != 0) @P_pause <= @P_pause - 1;
)";

constexpr std::string_view kSender = R"(  reg @BUS@P_values [0:INFERENCES * @ELEMENTS - 1];
  initial $readmemh("@FILE", @P_values);
  assign @P_tvalid = aresetn && @P_pause == 0 && @P_count < INFERENCES * @ELEMENTS;
  assign @P_tdata = @P_tvalid ? @P_values[@P_count] : cycle;
)";

constexpr std::string_view kReceiver = R"(  wire @P_tlast;
  reg @P_waited = 0;
  reg @BUS@P_offered;
  integer @P_file;
  initial begin
    @P_file = $fopen("@FILE", "w");
    #1 if (@P_file == 0) fail("run it in the design's folder");
  end
  assign @P_tready = @P_pause == 0 && @P_count < INFERENCES * @ELEMENTS;
  always @(posedge aclk) begin
    @P_waited <= aresetn && @P_tvalid && !@P_tready;
    @P_offered <= @P_tdata;
    if (@P_waited && (!@P_tvalid || @P_tdata !== @P_offered))
      fail("an output changed before it was taken");
    if (@P_moves) begin
      $fdisplay(@P_file, "%h", @P_tdata);
      if (^@P_tdata === 1'bx) fail("an output is undefined");
      if (@P_tlast !== ((@P_count + 1) % @ELEMENTS == 0)) fail("tlast is wrong");
      if (@P_tlast) $display("@TOP inference %0d cycle %0d", @P_count / @ELEMENTS, cycle);
    end
  end
)";

constexpr std::string_view kChecker = R"(  reg @BUS@P_expected [0:INFERENCES * @ELEMENTS - 1];
  initial $readmemh("@EXPECTED", @P_expected);
  always @(posedge aclk) if (@P_moves && @P_tdata !== @P_expected[@P_count]) fail("an output is wrong");
)";

std::string StreamText(std::span<const Inference> inferences, size_t port) {
  std::string text;
  for (const Inference& inference : inferences) {
    const Array& array = inference[port];
    const int digits = 2 * static_cast<int>(ByteWidth(array.type()));
    for (int64_t i = 0; i < array.size(); ++i) {
      absl::StrAppendFormat(&text, "%0*x\n", digits,
                            array.GetInt(i) & Range::Unsigned(4 * digits).high);
    }
  }
  return text;
}

}  // namespace

std::string BenchModule(const std::string& name) { return TopModule(name) + "_bench"; }

std::string StreamFile(const std::string& name, std::string_view kind, size_t port) {
  return absl::StrCat(kBenchFolder, "/", TopModule(name), "_", kind, port, ".hex");
}

Files WriteBench(const Design& design, const std::string& name, std::span<const Inference> inputs,
                 std::span<const Inference> expected) {
  const std::vector<std::string> prefixes = PortPrefixes(*design.dataflow);
  Files files;
  std::string ports;
  std::vector<std::string> wires = {".aclk(aclk), .aresetn(aresetn)"};
  std::vector<std::string> moves;
  std::vector<std::string> finished;
  for (const bool is_input : {true, false}) {
    size_t port = 0;
    for (const int index :
         design.dataflow->UnitsOf(is_input ? Unit::Kind::kInput : Unit::Kind::kOutput)) {
      const Unit& unit = design.dataflow->units[index];
      const std::string file = StreamFile(name, is_input ? "input" : "output", port);
      const auto fill = [&](std::string_view text) {
        return absl::StrReplaceAll(text, {{"@P", prefixes[index]},
                                          {"@BUS", Bus(8 * ByteWidth(unit.type))},
                                          {"@NUMBER", absl::StrCat(index)},
                                          {"@ELEMENTS", absl::StrCat(unit.Elements())},
                                          {"@TOP", TopModule(name)},
                                          {"@EXPECTED", StreamFile(name, "expected", port)},
                                          {"@FILE", file}});
      };
      ports += fill(kPort) + fill(is_input ? kSender : kReceiver);
      wires.push_back(fill(".@P_tdata(@P_tdata), .@P_tvalid(@P_tvalid), .@P_tready(@P_tready)"));
      moves.push_back(fill("@P_moves"));
      if (is_input) {
        files[file] = StreamText(inputs, port);
      } else {
        if (!expected.empty()) {
          ports += fill(kChecker);
          files[StreamFile(name, "expected", port)] = StreamText(expected, port);
        }
        wires.push_back(fill(".@P_tlast(@P_tlast)"));
        finished.push_back(fill("@P_count == INFERENCES * @ELEMENTS"));
      }
      ++port;
    }
  }
  const int64_t long_pause = 3 * design.interval;
  files[absl::StrCat(kBenchFolder, "/", BenchModule(name), ".v")] = absl::StrReplaceAll(
      kBench, {{"@BENCH", BenchModule(name)},
               {"@TOP", TopModule(name)},
               {"@INFERENCES", absl::StrCat(inputs.size())},
               {"@LONG_PAUSE", absl::StrCat(long_pause)},
               {"@PATIENCE", absl::StrCat(2 * (long_pause + design.Latency()) + 100)},
               {"@PORTS", ports},
               {"@WIRES", absl::StrJoin(wires, ",\n      ")},
               {"@MOVES", absl::StrJoin(moves, " || ")},
               {"@FINISHED", absl::StrJoin(finished, " && ")}});
  return files;
}

}  // namespace hone::hardware
