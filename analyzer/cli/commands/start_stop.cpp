#include <memory>

#include "analyzer/cli/command.hpp"
#include "analyzer/record/run/remote.hpp"

namespace memtoll::cli::start_stop_command {
namespace {

Command make_switch(const char* name, const char* summary, bool on) {
  const auto folder = std::make_shared<std::string>();
  return {.name = name,
          .summary = summary,
          .arguments = {{.names = "DIR",
                         .target = folder.get(),
                         .help = "A run's folder, or the folder above it for the newest run. The default is "
                                 "MEMTOLL_OUTPUT, else memtoll-out"}},
          .run = [folder, on] { return record::switch_recording(*folder, on); }};
}

const Registered start{
    [] { return make_switch("start", "Start or resume recording in the running processes of a run", true); }};
const Registered stop{
    [] { return make_switch("stop", "Pause recording in the running processes of a run, and free CUPTI", false); }};

}  // namespace
}  // namespace memtoll::cli::start_stop_command
