#include "analyzer/record/run/run_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>
#include <utility>

#include "analyzer/base/error.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/machine.hpp"
#include "memtoll/schema.hpp"
#include "memtoll/settings.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStateFolder = control_file::kRunMark;
constexpr std::string_view kFlagName = launcher::kFailureFlag.substr(kStateFolder.size() + 1);
constexpr std::int64_t kMostRuns = 999'999'999;

// False if the file is there already.
bool create_new(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor >= 0) return close(descriptor) == 0;
  if (errno == EEXIST) return false;
  throw fs::filesystem_error("create", file, std::error_code(errno, std::generic_category()));
}

// Process ids repeat across containers and hosts.
std::string unique_name() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}", source(), source());
}

std::vector<std::int64_t> run_numbers(const fs::path& base) {
  std::vector<std::int64_t> numbers;
  for (const fs::directory_entry& entry : fs::directory_iterator(base)) {
    const std::string name = entry.path().filename();
    const bool numbered = name.starts_with("run-") && name.find_first_not_of("0123456789", 4) == std::string::npos;
    const std::int64_t number = numbered ? machine::leading_number(name.substr(4)).value_or(0) : 0;
    if (number > 0 && number < kMostRuns) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::string run_name(std::int64_t number) { return fmt::format("run-{:04}", number); }

std::size_t count_entries(const fs::path& folder, std::string_view prefix) {
  return std::ranges::count_if(fs::directory_iterator(folder), [&](const fs::directory_entry& entry) {
    return entry.path().filename().string().starts_with(prefix);
  });
}

// A folder that another launcher has only just made is still free. One with a user's files in it is not.
bool is_free(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  return !error && std::ranges::all_of(entries, [](const fs::directory_entry& entry) {
    return entry.path().filename().string().starts_with(".offer-");
  });
}

// Tries to claim `folder`, by preparing a state folder and renaming it to `.job`. Renaming onto a folder that is not
// empty fails, so exactly one launcher succeeds.
void try_to_claim(const fs::path& folder, const std::string& owner) {
  const fs::path draft = folder / (".offer-" + unique_name());
  fs::create_directory(draft);
  create_new(draft / owner);
  create_new(draft / kFlagName);
  std::error_code error;
  // A worker may run as another user, who cannot write to the folder.
  fs::permissions(draft / kFlagName, fs::perms::group_write | fs::perms::others_write, fs::perm_options::add, error);
  fs::rename(draft, folder / kStateFolder, error);
  if (!error) return;
  fs::remove_all(draft);
  if (error != std::errc::directory_not_empty && error != std::errc::file_exists) {
    throw fs::filesystem_error("rename", draft, error);
  }
}

}  // namespace

RunFolder::RunFolder(const fs::path& base, std::optional<Task> task) try
    : task_(std::move(task)),
      owner_("owner-" + (task_ ? fmt::format("{:016x}", std::hash<std::string>{}(task_->job)) : unique_name())) {
  fs::create_directories(base);
  const fs::path root = fs::canonical(base);
  const auto folder = [&](std::int64_t number) { return root / run_name(number); };
  const std::vector<std::int64_t> numbers = run_numbers(root);
  std::int64_t number = numbers.empty() ? 1 : numbers.back();
  for (const std::int64_t older : task_ ? numbers : std::vector<std::int64_t>()) {
    if (older != number && enter(folder(older), false)) return;
  }
  for (;; ++number) {
    std::error_code error;
    fs::create_directory(folder(number), error);
    if (error && error != std::errc::file_exists) {
      // On a full disk, leave an empty file, which unlike a folder needs no disk block. Otherwise an older run would be
      // taken for the newest.
      if (!task_ || task_->rank == 0) create_new(folder(number));
      throw fs::filesystem_error("mkdir", folder(number), error);
    }
    if (enter(folder(number), true)) return;
  }
} catch (const fs::filesystem_error& error) {
  throw UserError(fmt::format("the output folder {} is not writable: {}. Name another with -o or MEMTOLL_OUTPUT.",
                              base.string(), error.code().message()));
}

bool RunFolder::enter(const fs::path& folder, bool may_take) {
  if (may_take && is_free(folder)) try_to_claim(folder, owner_);
  std::error_code unreadable;
  if (!fs::exists(folder / kStateFolder / owner_, unreadable)) return false;
  path_ = folder;
  return !task_ || create_new(folder / kStateFolder / fmt::format("started-{}", task_->rank));
}

std::vector<fs::path> RunFolder::captures() const {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const bool hidden = entry.path().filename().native().starts_with('.');
    if (!hidden && entry.path().extension() == kCaptureExtension && entry.is_regular_file())
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

fs::path RunFolder::failure_flag() const { return path_ / launcher::kFailureFlag; }

bool RunFolder::claim(const std::string& work) const {
  return !task_ || create_new(path_ / kStateFolder / ("do-" + work));
}

bool RunFolder::leave() const {
  if (!task_) return true;
  const fs::path state = path_ / kStateFolder;
  create_new(state / fmt::format("ended-{}", task_->rank));
  const std::size_t ended = count_entries(state, "ended-");
  return ended == count_entries(state, "started-") && claim(fmt::format("report-{}", ended));
}

bool RunFolder::awaits_tasks() const {
  return task_ && std::cmp_less(count_entries(path_ / kStateFolder, "started-"), task_->tasks);
}

void RunFolder::discard() const {
  if (task_) return;
  std::error_code ignored;
  fs::remove(path_ / kStateFolder / owner_, ignored);
  fs::remove(failure_flag(), ignored);
  fs::remove(path_ / kStateFolder, ignored);
  fs::remove(path_, ignored);
}

std::optional<fs::path> newest_run(const fs::path& base) {
  const std::vector<std::int64_t> numbers = run_numbers(base);
  return numbers.empty() ? std::nullopt : std::optional(base / run_name(numbers.back()));
}

}  // namespace memtoll::record
