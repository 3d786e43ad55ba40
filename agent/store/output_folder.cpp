#include "store/output_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>

#include "memtoll/launcher.hpp"
#include "memtoll/schema.hpp"
#include "process/clock.hpp"
#include "store/descriptor.hpp"

namespace memtoll::agent {
namespace {

std::string fit_for_name(const std::string& text, std::size_t longest) {
  std::string name = text.substr(0, longest);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return name;
}

}  // namespace

bool make_folders(const std::string& folder) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = folder.find('/', end + 1);
    if (mkdir(folder.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST && end == std::string::npos) return false;
  }
  return true;
}

// Containers that share a folder can have the same program, host name and process id. Hence the random part.
std::string unique_name() {
  const std::string program = fit_for_name(program_invocation_short_name, 40);
  std::uint32_t random = 0;
  if (syscall(SYS_getrandom, &random, sizeof random, 1 /* GRND_NONBLOCK */) < 0) random = now();
  std::array<char, 32> ending{};
  std::snprintf(ending.data(), ending.size(), "-%d-%08x", getpid(), random);
  return (program.empty() ? "process" : program) + ending.data();
}

// Try mknod first, because it needs no descriptor, and the process may have none left. Some network file systems refuse
// it.
bool create_empty_file(const std::string& path) {
  if (mknod(path.c_str(), S_IFREG | 0666, 0) == 0) return true;
  Descriptor file;
  if (!file.open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666)) return false;
  file.close();
  return true;
}

void mark_not_recorded(const std::string& folder, const std::string& cause) {
  const std::string name =
      unique_name() + std::string(launcher::kNotRecorded) + fit_for_name(cause, 80) + std::string(kCaptureExtension);
  if (make_folders(folder) && create_empty_file(folder + "/" + name)) return;
  const int error = errno;
  [[maybe_unused]] const int ignored = truncate((folder + "/" + std::string(launcher::kFailureFlag)).c_str(), error);
}

}  // namespace memtoll::agent
