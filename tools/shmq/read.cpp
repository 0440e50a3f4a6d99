#include <memory>

#include <shmq/error.hpp>

#include "arguments.hpp"
#include "commands.hpp"
#include "common/output.hpp"
#include "common/stop.hpp"
#include "printer.hpp"
#include "start.hpp"

namespace shmq::tools {
namespace {

struct ReadArguments {
  std::filesystem::path directory;
  Start from;
  std::uint64_t max{unlimited};
  bool follow{};
  std::string name;
  bool json{};
};

int read(const ReadArguments& arguments) {
  const std::stop_token stop = stop_on_signals();
  const Queue queue = open_existing(arguments.directory);
  Reader reader = queue.reader({.name = arguments.name, .start = arguments.from});
  const Offset end = arguments.follow ? unlimited : queue.resolve(Start::newest);
  Printer printer(arguments.json);
  const auto deliver = [&] {
    printer.flush();
    if (!arguments.name.empty()) reader.commit();
  };

  int exit_code = exit_done;
  Record record;
  std::uint64_t left = arguments.max;
  while (left > 0 && reader.position() < end && !stop.stop_requested()) {
    try {
      if (!reader.fetch(record, Duration())) {
        if (!arguments.follow) break;
        deliver();
        std::optional<Record> next = reader.fetch(stop);
        if (!next) break;
        record = std::move(*next);
      }
    } catch (const Error& error) {
      if (error.code() != Errc::dropped && error.code() != Errc::damaged) throw;
      warn(error.what());
      exit_code = exit_failed;
      continue;
    }
    printer.add(record);
    --left;
    if (printer.full()) deliver();
  }
  deliver();
  return exit_code;
}

}  // namespace

void add_read(Command& program) {
  const auto arguments = std::make_shared<ReadArguments>();
  Command command = program.subcommand(
      "read", "Print the queue as a log, outside any group",
      {"shmq read emails --from '10m ago' --json", "shmq read emails --from newest --follow",
       "shmq read emails --name export >> emails.txt"});
  add_directory(command, arguments->directory);
  command.option("--from", arguments->from, as_start,
                 "oldest (the default), newest, an offset or a time");
  command.option("--max", arguments->max, as_limit, "Stop after this many");
  command.flag("-f,--follow", arguments->follow, "Wait for new messages");
  command.option("--name", arguments->name, as_name, "Keep the position, and resume from it");
  command.flag("--json", arguments->json, "Print whole messages as JSON lines");
  command.action([arguments] { return read(*arguments); });
}

}  // namespace shmq::tools
