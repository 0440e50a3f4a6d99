#include "common/program.hpp"
#include "common/stop.hpp"
#include "shmq-outbox/relay.hpp"

int main(int argc, char** argv) {
  using namespace shmq::tools;
  shmq::outbox::RelayOptions options;
  const Program program{
      .name = "shmq-outbox",
      .summary =
          "Moves the rows of a SQLite table into a shmq queue, each once and in order.\n"
          "The table: (id INTEGER PRIMARY KEY AUTOINCREMENT, body BLOB NOT NULL, key BLOB)",
      .examples = {"shmq-outbox shop.db emails",
                   "shmq-outbox shop.db invoices --table invoice_events --until-empty"}};
  return run_program(program, argc, argv, [&](Command command) {
    command.option("DB", options.database, as_text, "The application's database").required();
    command.option("DIR", options.directory, as_text, "The queue, created if need be").required();
    command.option("--table", options.table, as_text, "The table to empty (outbox)");
    command.flag("--until-empty", options.until_empty, "Exit once the table is empty");
    command.action([&] {
      const bool emptied = shmq::outbox::relay(options, stop_on_signals());
      if (options.until_empty && !emptied) throw std::runtime_error("stopped with rows left");
      return exit_done;
    });
  });
}
