#include "analyzer/record/doctor/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/record/doctor/overhead.hpp"
#include "analyzer/record/doctor/probe.hpp"
#include "analyzer/record/doctor/saved.hpp"
#include "analyzer/record/run/environment.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/machine.hpp"

namespace memtoll::doctor {
namespace {

namespace fs = std::filesystem;
using record::ChildResult;
using std::chrono::seconds;

// A folder that is removed with all that is in it.
class TempFolder {
 public:
  explicit TempFolder(const fs::path& parent) {
    std::string name = parent / ".memtoll-doctor-XXXXXX";
    if (mkdtemp(name.data()) != nullptr) path = name;
    error = path.empty() ? std::strerror(errno) : "";
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() {
    std::error_code ignored;
    if (!path.empty()) fs::remove_all(path, ignored);
  }

  fs::path path;  // Empty if it could not be made.
  std::string error;
};

void add_child_facts(Diagnosis& diagnosis, const ChildResult& result) {
  for (const auto& [device, facts] : result.facts) {
    Facts& into = device == kCpu ? diagnosis.machine : diagnosis.gpus[device];
    for (const auto& [key, value] : facts.values) into.set(key, value);
  }
}

std::string_view fix_for_driver(std::string_view failure) {
  constexpr std::pair<std::string_view, std::string_view> kFixes[] = {
      {"libcuda.so",
       "Install NVIDIA's driver. A container needs `docker run --gpus all` or `apptainer exec --nv`, and on a cluster "
       "a login node often has no GPU. `memtoll report` works without one."},
      {"NO_DEVICE", "Check CUDA_VISIBLE_DEVICES and `nvidia-smi`. Ask the container or the scheduler for a GPU."},
      {"STUB_LIBRARY", "Take the toolkit's `stubs` folder out of LD_LIBRARY_PATH: its libcuda is only for linking."},
      {"SYSTEM_DRIVER_MISMATCH",
       "The kernel module and libcuda differ in version. Reboot after a driver update; in a container, take the "
       "`compat` folder out of LD_LIBRARY_PATH."},
      {"COMPAT_NOT_SUPPORTED", "Take the `compat` folder out of LD_LIBRARY_PATH: this GPU cannot use it."},
      {"SYSTEM_NOT_READY", "Start the fabric manager: `systemctl start nvidia-fabricmanager`."},
      {"MPS_", "Restart the MPS control daemon, or stop it."},
      {"OUT_OF_MEMORY", "Wait until `nvidia-smi` shows free memory on this GPU."},
      {"UNAVAILABLE", "Another process has this GPU to itself. Pick another with CUDA_VISIBLE_DEVICES."},
      {"no answer came", "Check `nvidia-smi` and `dmesg` for a hung GPU. If it is only slow, raise --timeout."},
  };
  for (const auto& [symptom, fix] : kFixes) {
    if (failure.find(symptom) != std::string_view::npos) return fix;
  }
  return "Check that `nvidia-smi` works, and look for NVRM errors in `dmesg`.";
}

// Runs `work` in a child process whose CUDA calls are not recorded, whatever the user's shell has set.
ChildResult run_without_agent(const std::function<void(const record::SendFact&)>& work, seconds timeout) {
  const auto without_agent = [&](const record::SendFact& send_fact) {
    unsetenv(record::kInjectionVariable);
    work(send_fact);
  };
  return record::run_isolated(without_agent, timeout);
}

bool find_gpus(Diagnosis& diagnosis, seconds timeout) {
  const ChildResult found = run_without_agent(describe_gpus, timeout);
  add_child_facts(diagnosis, found);
  add_child_facts(diagnosis,
                  run_without_agent([&](const auto& send_fact) { ask_nvml(diagnosis.gpus, send_fact); }, timeout));
  if (found.failure.empty() && !diagnosis.gpus.empty()) {
    diagnosis.add("gpu", CheckStatus::ok,
                  fmt::format("CUDA starts, and sees {}.", counted(diagnosis.gpus.size(), "GPU")));
    return true;
  }
  const bool none = found.failure.empty();
  diagnosis.add("gpu", CheckStatus::failed,
                fmt::format("No GPU can be used: {}.", none ? "the driver lists none" : found.failure),
                std::string(fix_for_driver(none ? "NO_DEVICE" : found.failure)));
  return false;
}

bool measure(Diagnosis& diagnosis, std::int32_t ordinal, seconds timeout) {
  const ChildResult rates =
      run_without_agent([&](const auto& send_fact) { measure_rates(ordinal, send_fact); }, timeout);
  add_child_facts(diagnosis, rates);
  if (!rates.failure.empty()) {
    diagnosis.add("bandwidth", CheckStatus::warning,
                  fmt::format("GPU {} was not measured: {}.", ordinal, rates.failure),
                  std::string(fix_for_driver(rates.failure)));
    return false;
  }
  try {
    const fs::path file = save_gpu(diagnosis.machine.text(fact::host), diagnosis.gpus[ordinal]);
    diagnosis.add("bandwidth", CheckStatus::ok,
                  fmt::format("GPU {}'s rates are saved in {}. `memtoll run` will base its savings on them.", ordinal,
                              file.parent_path().string()));
  } catch (const std::exception& error) {
    diagnosis.add("bandwidth", CheckStatus::warning,
                  fmt::format("GPU {}'s rates were not saved: {}.", ordinal, error.what()),
                  "Set XDG_CACHE_HOME to a writable folder, here and for `memtoll run`.");
  }
  return true;
}

// GPUs of one model share a measurement, because each takes four processes.
void measure_recording(Diagnosis& diagnosis, const std::vector<std::int32_t>& ordinals, const fs::path& agent,
                       const fs::path& scratch, seconds timeout) {
  std::map<std::string, Facts> by_model;
  try {
    for (const std::int32_t ordinal : ordinals) {
      Facts& gpu = diagnosis.gpus[ordinal];
      Facts& overhead = by_model[gpu.text(fact::name)];
      if (overhead.values.empty()) overhead = measure_overhead(ordinal, agent, scratch, timeout);
      gpu.values.insert(overhead.values.begin(), overhead.values.end());
    }
  } catch (const std::runtime_error& error) {
    return diagnosis.add("overhead", CheckStatus::warning,
                         fmt::format("The cost of recording was not measured: {}.", error.what()),
                         "Savings are then less exact for short calls. " + std::string(fix_for_driver(error.what())));
  }
  try {
    for (const std::int32_t ordinal : ordinals) save_gpu(diagnosis.machine.text(fact::host), diagnosis.gpus[ordinal]);
    diagnosis.add("overhead", CheckStatus::ok, "The cost of recording is saved too. Savings will leave it out.");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): saving the rates failed too, and said so.
  }
}

fs::path check_agent(Diagnosis& diagnosis) {
  if (const auto other = record::other_injection()) {
    diagnosis.add("environment", CheckStatus::warning,
                  fmt::format("{} names another tool, {}.", record::kInjectionVariable, *other),
                  "CUDA loads only one. `memtoll run` takes its place; unset the variable if that tool is not wanted.");
  } else if (const fs::path named = record::variable(record::kInjectionVariable); named.is_absolute()) {
    if (std::error_code error; !fs::exists(named, error)) {
      diagnosis.add("environment", CheckStatus::failed,
                    fmt::format("{} names {}, which is not visible here.", record::kInjectionVariable, named.string()),
                    "In a container, mount that folder at the same path. Else correct the variable, or unset it.");
    }
  }
  try {
    fs::path agent = record::find_agent();
    diagnosis.add("agent", CheckStatus::ok, fmt::format("The agent is {}.", agent.string()));
    return agent;
  } catch (const UserError& error) {
    const std::string_view text = error.what();
    const std::size_t second_sentence = text.rfind(". ") + 2;
    diagnosis.add("agent", CheckStatus::failed, "memtoll " + std::string(text.substr(0, second_sentence - 1)),
                  std::string(text.substr(second_sentence)));
    return {};
  }
}

// The output folder is created only when a run needs it, so the test uses its nearest existing parent.
fs::path nearest_existing(const fs::path& folder) {
  std::error_code error;
  fs::path path = fs::absolute(folder, error);
  while (path.has_relative_path() && !fs::exists(fs::symlink_status(path, error))) path = path.parent_path();
  return path;
}

void check_output(Diagnosis& diagnosis, const fs::path& folder, const TempFolder& scratch) {
  constexpr std::uintmax_t kLittleRoom = std::uintmax_t{256} << 20;
  const std::string elsewhere = "Name another with `memtoll run -o` or MEMTOLL_OUTPUT.";
  if (scratch.path.empty()) {
    return diagnosis.add("output", CheckStatus::failed,
                         fmt::format("The output folder {} is not writable: {}.", folder.string(), scratch.error),
                         elsewhere);
  }
  std::error_code error;
  const std::uintmax_t room = fs::space(scratch.path, error).available;
  diagnosis.add("output", room < kLittleRoom ? CheckStatus::warning : CheckStatus::ok,
                fmt::format("The output folder {} is writable{}.", folder.string(),
                            error ? "" : ", with " + format_bytes(room) + " free"),
                room < kLittleRoom ? "A long run may fill it. " + elsewhere : "");
}

}  // namespace

bool Diagnosis::can_record() const { return std::ranges::count(checks, CheckStatus::failed, &Check::status) == 0; }

Diagnosis diagnose(const fs::path& output_folder, seconds timeout) {
  Diagnosis diagnosis;
  for (const machine::Fact& known : machine::host_facts()) diagnosis.machine.set(known.key, known.text());
  const bool any_gpu = find_gpus(diagnosis, timeout);
  const fs::path agent = check_agent(diagnosis);
  const TempFolder in_output(nearest_existing(output_folder));
  check_output(diagnosis, output_folder, in_output);
  if (!any_gpu) return diagnosis;

  std::vector<std::int32_t> working;
  for (const auto& [ordinal, facts] : diagnosis.gpus) {
    if (measure(diagnosis, ordinal, timeout)) working.push_back(ordinal);
    check_gpu(diagnosis, ordinal);
  }
  if (agent.empty()) return diagnosis;
  // The output folder is the better place, since its file system is then tested too.
  std::error_code error;
  const TempFolder in_temp(fs::temp_directory_path(error));
  const fs::path& scratch = in_output.path.empty() ? in_temp.path : in_output.path;
  if (scratch.empty()) return diagnosis;
  self_test(diagnosis, working.empty() ? 0 : working.front(), agent, scratch, timeout);
  if (diagnosis.can_record() && !working.empty()) measure_recording(diagnosis, working, agent, scratch, timeout);
  return diagnosis;
}

}  // namespace memtoll::doctor
