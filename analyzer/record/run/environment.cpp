#include "analyzer/record/run/environment.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "memtoll/launcher.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAgentName = "libmemtoll.so";

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Apptainer and Singularity pass on prefixed variables even with --cleanenv.
void set_everywhere(const std::string& name, const std::string& value) {
  for (const char* prefix : {"", "APPTAINERENV_", "SINGULARITYENV_"}) setenv((prefix + name).c_str(), value.c_str(), 1);
}

fs::path find_agent() {
  std::error_code error;
  const fs::path own = fs::read_symlink("/proc/self/exe", error).parent_path();
  if (error) throw UserError("cannot find the agent without /proc/self/exe: " + error.message() + ". Mount /proc.");
  const fs::path prefix = own.parent_path();
  const fs::path in_wheel = prefix / "libexec" / "memtoll";
  for (const fs::path& folder : {in_wheel, prefix / "lib", prefix / "lib64", own}) {
    if (fs::is_regular_file(folder / kAgentName, error)) return folder / kAgentName;
  }
  throw UserError(fmt::format(
      "cannot record: {} is not in {}, {}, {} or {}. Copy it there, or run scripts/setup and build again: a build "
      "without CUDA's headers has no agent.",
      kAgentName, (prefix / "lib").string(), (prefix / "lib64").string(), in_wheel.string(), own.string()));
}

fs::path default_output() {
  const std::string named = variable(kOutputVariable);
  return named.empty() ? "memtoll-out" : named;
}

void inject(const fs::path& agent, const fs::path& run_folder) {
  set_everywhere(kInjectionVariable, agent);
  set_everywhere("NVTX_INJECTION64_PATH", agent);
  set_everywhere(kOutputVariable, run_folder);
}

void name_task(const std::optional<Task>& task) {
  if (!task && variable(launcher::kTaskVariable).empty()) return;
  set_everywhere(launcher::kTaskVariable, task ? std::to_string(task->rank) : "");
}

std::optional<std::string> other_injection() {
  std::string library = variable(kInjectionVariable);
  if (library.empty() || base_name(library) == kAgentName) return std::nullopt;
  return library;
}

}  // namespace memtoll::record
