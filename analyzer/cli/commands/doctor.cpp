#include <unistd.h>

#include <cstdio>
#include <memory>

#include "analyzer/base/error.hpp"
#include "analyzer/base/terminal.hpp"
#include "analyzer/cli/command.hpp"
#include "analyzer/record/doctor/diagnosis.hpp"
#include "analyzer/record/run/environment.hpp"

namespace memtoll::cli::doctor_command {
namespace {

struct Options {
  std::string folder;
  std::string format = "text";
  std::optional<std::int64_t> timeout;
};

int run(const Options& options) {
  constexpr std::int64_t kDefaultSeconds = 60, kMostSeconds = 3600;
  const std::int64_t timeout = options.timeout.value_or(kDefaultSeconds);
  if (timeout < 1 || timeout > kMostSeconds) throw UserError("--timeout takes from 1 to 3600 seconds.");
  const doctor::Diagnosis diagnosis =
      doctor::diagnose(options.folder.empty() ? record::default_output() : std::filesystem::path(options.folder),
                       std::chrono::seconds(timeout));
  const std::string text = options.format == "json"       ? doctor::as_json(diagnosis)
                           : options.format == "markdown" ? doctor::as_markdown(diagnosis)
                                                          : doctor::as_text(diagnosis, terminal_width(STDOUT_FILENO));
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw UserError("cannot write to stdout.");
  }
  return diagnosis.can_record() ? 0 : 1;
}

Command make() {
  const auto options = std::make_shared<Options>();
  return {.name = "doctor",
          .summary = "Check that this machine can be recorded, and measure its copy rates",
          .arguments =
              {{"DIR", &options->folder, "The output folder to check (default: MEMTOLL_OUTPUT, else memtoll-out)"},
               {"--format", &options->format, "How to print (default: text)", "FORMAT", {"text", "markdown", "json"}},
               {"--timeout", &options->timeout, "Give up on a silent driver after this long (default: 60)", "SECONDS"}},
          .run = [options] { return run(*options); }};
}

const Registered registered{make};

}  // namespace
}  // namespace memtoll::cli::doctor_command
