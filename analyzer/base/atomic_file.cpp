#include "analyzer/base/atomic_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <fstream>
#include <random>
#include <system_error>
#include <utility>

namespace memtoll {
namespace {

namespace fs = std::filesystem;

// The latest draft's path. A signal handler on any thread may read it, so it is never freed.
std::array<char, PATH_MAX> latest_draft{};

void remove_draft_and_end(int number) {
  unlink(latest_draft.data());
  std::signal(number, SIG_DFL);
  std::raise(number);
  _exit(128 + number);  // Process 1 of a container ignores such a signal, so it must exit by itself.
}

void remove_on_signal(const fs::path& draft) {
  latest_draft[draft.native().copy(latest_draft.data(), latest_draft.size() - 1)] = '\0';
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_DFL) continue;  // A signal that nohup or the shell ignores stays ignored.
    action.sa_handler = remove_draft_and_end;
    action.sa_flags = SA_NODEFER;
    sigaction(number, &action, nullptr);
  }
}

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

// Each call may fail: only root can change a file's owner, and some file systems have no permissions.
void copy_permissions(const struct stat& earlier, int descriptor) {
  [[maybe_unused]] const int group = fchown(descriptor, static_cast<uid_t>(-1), earlier.st_gid);
  fchmod(descriptor, earlier.st_mode & ACCESSPERMS);
  [[maybe_unused]] const int owner = fchown(descriptor, earlier.st_uid, static_cast<gid_t>(-1));
}

void copy_contents(const fs::path& from, const fs::path& to) {
  std::ifstream source(from, std::ios::binary);
  require(source.is_open());
  std::ofstream target(to, std::ios::binary);
  if (source.peek() != EOF) target << source.rdbuf();
  target.close();
  require(target && source.peek() == EOF);
}

}  // namespace

AtomicFile::AtomicFile(fs::path path, std::string_view draft_extension) : path_(std::move(path)) {
  std::random_device random;  // A process id would not be unique on a file system that several hosts share.
  draft_ = path_.parent_path() / fmt::format(".{:08x}{:08x}{}", random(), random(), draft_extension);
  remove_on_signal(draft_);
  file_ = std::fopen(draft_.c_str(), "wxe");
  require(file_ != nullptr);
  struct stat earlier {};
  if (stat(path_.c_str(), &earlier) == 0) copy_permissions(earlier, fileno(file_));
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view text) {
  require(std::fwrite(text.data(), 1, text.size(), file_) == text.size());
}

void AtomicFile::commit() {
  require(std::fflush(file_) == 0);
  require(fsync(fileno(file_)) == 0 || errno == EINVAL);
  require(std::fclose(std::exchange(file_, nullptr)) == 0);
  if (std::rename(draft_.c_str(), path_.c_str()) == 0) return;
  // A file that is mounted into a container, or is another user's in /tmp, can be written but not replaced.
  require(errno == EBUSY || errno == EPERM);
  copy_contents(draft_, path_);
}

}  // namespace memtoll
