#include "tools/cli/record_flags.h"

#include <cstdint>
#include <string>

#include "tools/cli/flags.h"

namespace hone::cli {

CLI::App* AddDb(CLI::App& root, DbCommand& command) {
  CLI::App& db =
      *root.add_subcommand("db", "List, move, prune, freeze or learn from tuning records");
  db.require_subcommand(0, 1);
  db.footer(R"(Examples:
  hone db list --db model.db
  hone db merge --db all.db machine1.db machine2.db
  hone db freeze model.onnx --db model.db -o model.schedules)");
  const auto add = [&](DbAction action, const std::string& name,
                       const std::string& help) -> CLI::App& {
    CLI::App& app = *db.add_subcommand(name, help);
    app.callback([&command, action] { command.action = action; });
    AddDatabaseFlag(app, command);
    AddJsonFlag(app);
    return app;
  };
  const auto add_files = [&](CLI::App& app, const std::string& help) {
    app.add_option("FILE", command.files, help)->type_name("")->required();
  };
  const auto add_output = [&](CLI::App& app) {
    AddFlagWithValue(app, "-o,--output", "FILE", "The file to write", Text(command.output))
        ->required();
  };

  add(DbAction::kList, "list", "List the tuned workloads of every target");
  CLI::App& show = add(DbAction::kShow, "show", "Print a workload and its best schedules");
  AddFlagWithValue(show, "KEY", "", "The start of a workload's key", Text(command.key))->required();
  add_files(add(DbAction::kMerge, "merge", "Add what other databases have and --db lacks"),
            "Databases to read");
  add_output(add(DbAction::kExport, "export", "Write all records as JSON Lines"));
  add_files(add(DbAction::kImport, "import", "Add what exports have and --db lacks"),
            "Files that 'hone db export' wrote");

  CLI::App& prune = add(DbAction::kPrune, "prune", "Remove the records of slow and failed trials");
  AddFlagWithValue(prune, "--keep", "N", "Fastest records to keep for each workload (default: 20)",
                   Number(command.pruning.fastest_kept, int64_t{0}));
  prune.add_flag("--outdated", command.pruning.drop_outdated,
                 "Also remove what other versions of hone wrote, unless its schedules still serve");

  CLI::App& freeze = add(DbAction::kFreeze, "freeze",
                         "Write one model's schedules as text, for 'hone compile --db'");
  AddModel(freeze, command, std::string(kModelHelp));
  add_output(freeze);
  freeze.add_flag("--strict", command.strict, "Fail unless every kernel has a tuning record");
  AddModelFlags(freeze, command);

  AddTargetFlag(add(DbAction::kTrain, "train", "Refine the cost model by one CPU's records"),
                command);
  AddTargetFlag(add(DbAction::kEvaluate, "evaluate", "Score the cost model on one CPU's records"),
                command);
  return &db;
}

CLI::App* AddReport(CLI::App& root, ReportCommand& command) {
  CLI::App& app = *root.add_subcommand("report", "Write an HTML page on a model's tuning");
  AddModel(app, command, std::string(kModelHelp));
  AddFlagWithValue(app, "-o,--output", "OUT.html", "The page to write", Text(command.output))
      ->required();
  AddDatabaseFlag(app, command);
  AddModelFlags(app, command);
  app.footer(R"(Example:
  hone report model.onnx --db model.db -o report.html)");
  return &app;
}

}  // namespace hone::cli
