#include "analyzer/record/run/remote.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <set>
#include <thread>
#include <utility>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/record/run/environment.hpp"
#include "analyzer/record/run/run_folder.hpp"
#include "analyzer/trace/read/sql/open.hpp"
#include "memtoll/machine.hpp"
#include "memtoll/schema.hpp"
#include "memtoll/settings.hpp"

namespace memtoll::record {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Names = std::set<std::string>;

constexpr auto kAnswerTimeout = 30s;
constexpr auto kPollInterval = 50ms;
constexpr auto kWaitForUnseen = 1s;
constexpr auto kLongestTurn = 3s;

// A folder holds one request at a time, so commands take turns. The lock is on the folder itself, and is released when
// its holder exits.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder) : descriptor_(open(folder.c_str(), O_RDONLY | O_CLOEXEC)) {}
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(descriptor_); }

  // False only if another command holds it. So on a file system without locks, nobody waits.
  bool try_lock() const { return flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

 private:
  int descriptor_;
};

std::string current_request(const fs::path& folder) { return machine::read_text(folder / control_file::kRequest); }

// Waits for the lock, but only for a limited time for each request. Otherwise a command that waits for a suspended
// process would delay a stop for all other processes.
void wait_for_turn(const fs::path& folder, const FolderLock& lock) {
  std::string seen;
  for (auto since = std::chrono::steady_clock::now(); !lock.try_lock(); std::this_thread::sleep_for(kPollInterval)) {
    const auto now = std::chrono::steady_clock::now();
    if (const std::string request = current_request(folder); std::exchange(seen, request) != request) since = now;
    if (now - since > kLongestTurn) return;
  }
}

struct LiveCaptures {
  Names written;
  bool maybe_more = false;  // On a file system without locks, a running process looks like one that was killed.
};

LiveCaptures find_live_captures(const fs::path& folder) {
  LiveCaptures found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() != kCaptureExtension || !fs::exists(entry.path().string() + "-wal")) continue;
    if (read::is_written(entry.path())) {
      found.written.insert(entry.path().filename());
    } else {
      found.maybe_more |= !fs::exists(entry.path().string() + "-shm");
    }
  }
  return found;
}

fs::path choose_folder(const fs::path& given) {
  if (!fs::is_directory(given)) {
    throw UserError(fmt::format("{} is not a folder. Give the output folder of the run.", given.string()));
  }
  return find_live_captures(given).written.empty() ? newest_run(given).value_or(given) : given;
}

std::vector<fs::path> answers_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with(control_file::kAnswer)) files.push_back(entry.path());
  }
  return files;
}

void remove_answers(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::path& stale : answers_in(folder)) fs::remove(stale, ignored);
}

// Writes a draft and renames it, so that no agent reads half a line. Returns the request's time.
std::string leave_request(const fs::path& folder, bool on) {
  std::error_code ignored;
  remove_answers(folder);
  std::string time =
      std::to_string(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count());
  const fs::path draft = folder / fmt::format("{}-{}-{}", control_file::kRequest, time, getpid());
  const std::string line = fmt::format("{} {}\n", on ? control_file::kStart : control_file::kStop, time);
  std::FILE* file = std::fopen(draft.c_str(), "wx");
  const bool written = file != nullptr && std::fputs(line.c_str(), file) >= 0;
  if (file == nullptr || std::fclose(file) != 0 || !written) {
    const std::error_code error(errno, std::generic_category());
    fs::remove(draft, ignored);
    throw fs::filesystem_error("write", draft, error);
  }
  fs::permissions(draft, fs::perms::group_read | fs::perms::others_read, fs::perm_options::add, ignored);
  fs::rename(draft, folder / control_file::kRequest);
  return time;
}

struct Replies {
  Names done;
  Names failed;
  Names silent;
  bool replaced = false;  // Another command has put its request in the place of this one.
};

void take_answers(const fs::path& folder, const std::string& time, Replies& replies) {
  for (const fs::path& file : answers_in(folder)) {
    const std::string name = file.filename();
    for (const std::string_view word : {control_file::kDone, control_file::kFailed}) {
      const std::string prefix = fmt::format("{}{}{}", control_file::kAnswer, time, word);
      if (!name.starts_with(prefix)) continue;
      (word == control_file::kDone ? replies.done : replies.failed).insert(name.substr(prefix.size()));
      std::error_code ignored;
      fs::remove(file, ignored);
    }
  }
}

// A process that ends meanwhile is no longer waited for.
Replies send_request(const fs::path& folder, bool on) {
  const FolderLock lock(folder);
  wait_for_turn(folder, lock);
  const std::string time = leave_request(folder, on);
  const auto start = std::chrono::steady_clock::now();
  for (Replies replies;; std::this_thread::sleep_for(kPollInterval)) {
    LiveCaptures captures = find_live_captures(folder);
    take_answers(folder, time, replies);
    std::erase_if(captures.written,
                  [&](const auto& name) { return replies.done.contains(name) || replies.failed.contains(name); });
    replies.silent = std::move(captures.written);
    const std::string request = current_request(folder);
    replies.replaced = !request.empty() && !request.ends_with(" " + time);
    if (replies.replaced) return replies;
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > kAnswerTimeout || (replies.silent.empty() && (!captures.maybe_more || waited > kWaitForUnseen)))
      return replies;
  }
}

void print_line(std::FILE* stream, const std::string& line) { std::fputs((printable(line) + "\n").c_str(), stream); }

int print_result(const fs::path& folder, bool on, const Replies& replies) {
  const std::size_t all = replies.done.size() + replies.failed.size() + replies.silent.size();
  if (all == 0) {
    const bool one_run = fs::exists(folder / control_file::kRunMark);
    print_line(stderr, fmt::format("memtoll: no running process records to {}. {} will follow when it starts CUDA.",
                                   folder.string(), one_run ? "A process of that run" : "One that is running already"));
    return 1;
  }
  print_line(stdout, fmt::format("{} recording in {} of {} in {}.", on ? "Started" : "Stopped", replies.done.size(),
                                 counted(all, "process", "processes"), folder.string()));
  for (const std::string& name : replies.failed) {
    print_line(stderr, fmt::format("memtoll: the process of {} cannot record. `memtoll report` says why.", name));
  }
  for (const std::string& name : replies.silent) {
    if (replies.replaced) {
      print_line(stderr,
                 fmt::format("memtoll: a later `memtoll start` or `memtoll stop` replaced this request before the "
                             "process of {} answered. The process follows the later one.",
                             name));
      continue;
    }
    print_line(stderr,
               fmt::format("memtoll: the process of {} did not answer in {} s. It may be suspended, or its disk may "
                           "hang. It will follow when it sees the request.",
                           name, kAnswerTimeout.count()));
  }
  return replies.done.size() == all ? 0 : 1;
}

}  // namespace

void remove_unread_answers(const fs::path& folder) {
  if (const FolderLock lock(folder); lock.try_lock()) remove_answers(folder);
}

int switch_recording(const std::string& folder, bool on) {
  const fs::path given = folder.empty() ? default_output() : fs::path(folder);
  try {
    const fs::path chosen = choose_folder(given);
    return print_result(chosen, on, send_request(chosen, on));
  } catch (const fs::filesystem_error& error) {
    throw UserError(fmt::format("cannot leave the request in {}: {}. Run this as the user who runs the program.",
                                given.string(), error.code().message()));
  }
}

}  // namespace memtoll::record
