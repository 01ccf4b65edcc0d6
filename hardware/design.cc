#include "hardware/design.h"

#include <utility>

#include "hardware/timing.h"
#include "hardware/verilog/verilog.h"
#include "support/status.h"

namespace hone::hardware {

int64_t Design::Latency() const { return PredictFinishes(*dataflow, circuits, 1)[0] + 1; }

absl::StatusOr<Dataflow> PlanDataflow(const driver::Network& network) {
  HONE_ASSIGN_OR_RETURN(Dataflow dataflow, ToDataflow(network));
  for (const int index : dataflow.UnitsOf(Unit::Kind::kCompute)) {
    Unit& unit = dataflow.units[index];
    const Circuit circuit = BuildCircuit(dataflow, index, SerialSchedule(unit));
    unit.range = circuit.nets.RangeOf(circuit.results[0]);
  }
  return dataflow;
}

Design BuildDesign(const Dataflow& dataflow, Schedule schedule) {
  Design design = {&dataflow, std::move(schedule)};
  for (int unit = 0; unit < std::ssize(dataflow.units); ++unit)
    design.circuits.push_back(BuildCircuit(dataflow, unit, design.schedule.units[unit]));
  SizeWindows(design.circuits);
  design.interval = IntervalOf(design.circuits);
  for (size_t unit = 0; unit < design.circuits.size(); ++unit)
    design.estimate += Estimate(design.circuits[unit], design.LutsForBlockIn(unit));
  return design;
}

Json Report(const Design& design, const std::string& name) {
  const Dataflow& dataflow = *design.dataflow;
  Json report = {{"top", TopModule(name)},
                 {"interval_cycles", design.interval},
                 {"latency_cycles", design.Latency()},
                 {"multiply_adds", CountMultiplyAdds(dataflow)},
                 {"estimate", ToJson(design.estimate)}};
  const std::vector<std::string> prefixes = PortPrefixes(dataflow);
  for (size_t i = 0; i < dataflow.units.size(); ++i) {
    const Unit& unit = dataflow.units[i];
    const Circuit& circuit = design.circuits[i];
    if (unit.kind != Unit::Kind::kCompute) {
      report[unit.kind == Unit::Kind::kInput ? "inputs" : "outputs"].push_back(
          {{"name", unit.name},
           {"port", prefixes[i]},
           {"dtype", DTypeName(unit.type)},
           {"elements", unit.Elements()}});
      continue;
    }
    Json windows = Json::array();
    for (const Window& window : circuit.windows) {
      windows.push_back({{"from_unit", window.source},
                         {"elements", window.words * window.banks},
                         {"of_elements", window.elements},
                         {"banks", window.banks},
                         {"copies", window.ports.size()}});
    }
    report["units"].push_back({{"module", UnitModule(name, i)},
                               {"part_of", unit.name},
                               {"extents", unit.Extents()},
                               {"unroll", design.schedule.units[i].unroll},
                               {"pairs", design.schedule.units[i].pairs},
                               {"cycles", circuit.groups * circuit.steps},
                               {"pipeline_depth", circuit.latency},
                               {"windows", windows},
                               {"estimate", ToJson(Estimate(circuit, design.LutsForBlockIn(i)))}});
  }
  return report;
}

}  // namespace hone::hardware
