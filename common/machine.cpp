#include "memtoll/machine.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <memory>
#include <utility>

#include "memtoll/facts.hpp"

namespace memtoll::machine {
namespace {

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }
bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

std::string between(const std::string& text, std::string_view open, char close) {
  const std::size_t at = text.find(open);
  if (at == std::string::npos) return {};
  const std::size_t start = at + open.size();
  return text.substr(start, text.find(close, start) - start);
}

std::vector<std::string> list_folder(const std::string& path) {
  struct Close {
    void operator()(DIR* folder) const { closedir(folder); }
  };
  std::vector<std::string> names;
  const std::unique_ptr<DIR, Close> folder(opendir(path.c_str()));
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  return names;
}

// Returns zeros for a descriptor that is not open.
std::pair<dev_t, ino_t> identity(int descriptor) {
  struct stat status {};
  fstat(descriptor, &status);
  return {status.st_dev, status.st_ino};
}

std::string os_name(const std::string& root) {
  std::string name = between("\n" + read_text(root + "/etc/os-release"), "\nPRETTY_NAME=", '\n');
  std::erase(name, '"');
  return name;
}

// Kubernetes is checked first, because it runs on top of the container engines that are checked later.
std::string container(const std::string& root) {
  const std::string groups = read_text(root + "/proc/self/cgroup");
  if (std::getenv("KUBERNETES_SERVICE_HOST") != nullptr || contains(groups, "kubepods")) return "kubernetes";
  if (exists(root + "/.singularity.d")) return "apptainer";
  if (std::getenv("ENROOT_PID") != nullptr) return "enroot";
  if (exists(root + "/run/.containerenv") || contains(groups, "/libpod-")) return "podman";
  if (exists(root + "/.dockerenv") || contains(groups, "/docker")) return "docker";
  if (contains(groups, "/lxc")) return "lxc";
  const std::string mounts = read_text(root + "/proc/self/mounts");
  if (mounts.empty()) return {};
  return contains(mounts, " / overlay ") ? "other" : "none";
}

// "passthrough" leaves DMA addresses alone. "translated" maps them, which can slow pinning and stop peer copies.
std::string iommu(const std::string& root) {
  const std::string groups = root + "/sys/kernel/iommu_groups/";
  if (!exists(groups)) return {};
  const std::vector<std::string> names = list_folder(groups);
  if (names.empty()) return "off";
  const std::string type = read_text(groups + names.front() + "/type");
  if (type == "identity") return "passthrough";
  return type.starts_with("DMA") ? "translated" : "on";
}

// `list` is in the kernel's form, such as "0-15,32-47".
bool overlaps(std::string_view list, const cpu_set_t& allowed) {
  while (const std::optional<std::int64_t> first = leading_number(list)) {
    const std::string_view range = list.substr(0, list.find(','));
    const std::int64_t last = leading_number(range.substr(range.find('-') + 1)).value_or(*first);
    for (std::int64_t cpu = *first; cpu <= last && cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) return true;
    }
    list.remove_prefix(std::min(list.size(), range.size() + 1));
  }
  return false;
}

std::string numa_nodes(const std::string& root, const cpu_set_t& allowed) {
  const std::string folder = root + "/sys/devices/system/node/";
  std::vector<std::int64_t> nodes;
  for (const std::string& name : list_folder(folder)) {
    const auto node = name.starts_with("node") ? leading_number(name.substr(4)) : std::nullopt;
    if (node && overlaps(read_text(folder + name + "/cpulist"), allowed)) nodes.push_back(*node);
  }
  std::ranges::sort(nodes);
  std::string text;
  for (const std::int64_t node : nodes) text += (text.empty() ? "" : ",") + std::to_string(node);
  return text;
}

void add_text(std::vector<Fact>& facts, std::string_view key, std::string text) {
  if (!text.empty()) facts.push_back({key, std::move(text)});
}

void add_limits(std::vector<Fact>& facts, const std::string& root) {
  facts.push_back({fact::page_size, std::int64_t{sysconf(_SC_PAGESIZE)}});
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    facts.push_back({fact::cpus, std::int64_t{CPU_COUNT(&allowed)}});
    add_text(facts, fact::cpu_numa_nodes, numa_nodes(root, allowed));
  }
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return;
  if (limit.rlim_cur == RLIM_INFINITY) {
    add_text(facts, fact::memlock_limit, "unlimited");
  } else {
    facts.push_back({fact::memlock_limit, static_cast<std::int64_t>(limit.rlim_cur)});
  }
}

struct JobRank {
  std::optional<std::int64_t> rank, ranks;
};

std::optional<std::int64_t> count_in(const char* variable) {
  const char* text = variable == nullptr ? nullptr : std::getenv(variable);
  const std::optional<std::int64_t> value = text == nullptr ? std::nullopt : leading_number(text);
  return value >= 0 ? value : std::nullopt;
}

JobRank job_rank() {
  // The innermost launcher comes first: torchrun runs under mpirun, and both run under srun. SLURM_NTASKS is not used
  // as the size, because it is also set in a batch script, which is a single process.
  constexpr std::pair<const char*, const char*> kLaunchers[] = {{"RANK", "WORLD_SIZE"},
                                                                {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                                {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                                                {"PMI_RANK", "PMI_SIZE"},
                                                                {"PMIX_RANK", nullptr},
                                                                {"PALS_RANKID", nullptr},
                                                                {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
  JobRank place;
  for (const auto& [rank_variable, size_variable] : kLaunchers) {
    JobRank here{count_in(rank_variable), count_in(size_variable)};
    if (!here.rank) continue;
    if (here.ranks <= here.rank) here.ranks.reset();
    // An outer launcher is used in two cases. If it gives the same rank, it can supply a missing size. And if each of
    // several tasks ran torchrun with a single worker, only the task's rank tells the workers apart.
    const bool completes = !place.ranks && here.rank == place.rank;
    const bool lone_worker = place.ranks == 1 && count_in("WORLD_SIZE") == 1 && here.ranks > 1;
    if (!place.rank || completes || lone_worker) place = here;
  }
  return place;
}

}  // namespace

// In the agent, the program may close the descriptor during a slow read and reuse its number. So pread is used, which
// takes nothing from a pipe and moves no position, and the descriptor is closed only if it still names the same file.
std::string read_text(const std::string& path, std::size_t limit) {
  std::string text;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return text;
  const auto opened = identity(descriptor);
  std::array<char, 4096> block{};
  while (text.size() < limit) {
    const ssize_t size =
        pread(descriptor, block.data(), std::min(block.size(), limit - text.size()), static_cast<off_t>(text.size()));
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) break;
    text.append(block.data(), size);
  }
  // The fstat of a file in /proc may fail once its process has ended, and that descriptor must be closed too.
  if (const auto now = identity(descriptor); now != opened && now.second != 0) return {};
  close(descriptor);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::optional<std::int64_t> leading_number(std::string_view text) noexcept {
  std::int64_t value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) return std::nullopt;
  return value;
}

std::vector<Fact> host_facts(const std::string& root) noexcept try {
  std::vector<Fact> facts;
  if (utsname system{}; uname(&system) == 0) {
    add_text(facts, fact::host, system.nodename);
    add_text(facts, fact::kernel, system.release);
    add_text(facts, fact::architecture, system.machine);
  }
  add_text(facts, fact::os, os_name(root));
  add_limits(facts, root);
  if (const auto size = ranks()) facts.push_back({fact::ranks, *size});
  add_text(facts, fact::huge_pages, between(read_text(root + "/sys/kernel/mm/transparent_hugepage/enabled"), "[", ']'));
  add_text(facts, fact::iommu, iommu(root));
  add_text(facts, fact::container, container(root));
  const std::string release = read_text(root + "/proc/sys/kernel/osrelease");
  if (contains(release, "microsoft") || contains(release, "Microsoft")) facts.push_back({fact::wsl, std::int64_t{1}});
  return facts;
} catch (const std::exception&) {
  return {};
}

std::optional<std::int64_t> rank() noexcept { return job_rank().rank; }
std::optional<std::int64_t> ranks() noexcept { return job_rank().ranks; }

}  // namespace memtoll::machine
