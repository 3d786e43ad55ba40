#include "analyzer/read/unreadable.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include "analyzer/read/detect.hpp"
#include "analyzer/read/refusal.hpp"
#include "analyzer/summary/summary.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/schema.hpp"

namespace memtoll::read {
namespace {

namespace fs = std::filesystem;

constexpr std::array kPackings{".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".7z"};
constexpr std::array kCaptureExtensions{".sqlite", ".sqlite-wal", ".nvvp", ".nvprof", ".nsys-rep", ".qdrep"};
constexpr std::string_view kPytorchEnding = ".pt.trace.json";

fs::path unpacked_name(fs::path file) {
  while (std::ranges::count(kPackings, file.extension().native()) > 0) file.replace_extension();
  return file;
}

bool exists(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored);
}

// A packed copy may lie beside the capture itself, a closed Nsight Systems file beside its export, and any capture
// beside its summary. Then nothing is missing.
bool has_stand_in(const fs::path& file) {
  const fs::path unpacked = unpacked_name(file);
  const bool closed = unpacked.extension() == ".nsys-rep" || unpacked.extension() == ".qdrep";
  return (unpacked != file && read::exists(unpacked)) ||
         read::exists(unpacked.string() + std::string(kSummaryExtension)) ||
         (closed && read::exists(fs::path(unpacked).replace_extension(kCaptureExtension)));
}

// The shell makes the file of `> report.json` before memtoll starts, and it is empty until memtoll ends.
bool is_own_output(const fs::path& file) {
  struct stat named {
  }, open{};
  return ::stat(file.c_str(), &named) == 0 &&
         std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int fd) {
           return ::fstat(fd, &open) == 0 && open.st_dev == named.st_dev && open.st_ino == named.st_ino;
         });
}

// Words that follow the file's name. Empty for a sound database or JSON file of another program.
std::string cause_of(const fs::path& file) try {
  const std::string stem = file.stem();
  if (const std::size_t mark = stem.find(launcher::kNotRecorded); mark != std::string::npos) {
    std::string cause = stem.substr(mark + launcher::kNotRecorded.size());
    std::ranges::replace(cause, '_', ' ');
    return fmt::format("marks a process that could not create its capture: {}.", cause);
  }
  if (file.extension() == ".sqlite-wal") return "is the log of a capture that is missing.";
  if (!read::exists(file) && fs::is_symlink(file)) return "is a link to a file that does not exist.";
  if (container_of(file) == Container::sqlite) {
    return Tables(file).pragma("schema_version") == 0 ? "holds no table. Its -wal file may be missing." : "";
  }
  return unpacked_name(file).native().ends_with(kPytorchEnding) ? "holds no event of PyTorch's profiler." : "";
} catch (const Refusal& refusal) {
  return refusal.what();
}

}  // namespace

bool is_companion(const fs::path& file) {
  const std::string_view name = file.native();
  return std::ranges::any_of(std::array<std::string_view, 3>{"-wal", "-shm", "-journal"}, [&](std::string_view ending) {
    return name.ends_with(ending) && read::exists(name.substr(0, name.size() - ending.size()));
  });
}

std::vector<std::string> find_unreadable(const std::vector<fs::path>& others, const std::vector<fs::path>& captures) {
  std::set<fs::path> extensions(kCaptureExtensions.begin(), kCaptureExtensions.end());
  for (const fs::path& capture : captures) extensions.insert(unpacked_name(capture).extension());
  extensions.erase("");
  std::vector<std::string> sentences;
  for (const fs::path& file : others) {
    const fs::path name = unpacked_name(file);
    const bool named_like_one = extensions.contains(name.extension()) || name.native().ends_with(kPytorchEnding);
    if (!named_like_one || is_companion(file) || has_stand_in(file) || is_own_output(file)) continue;
    const std::string cause = cause_of(file);
    if (!cause.empty()) sentences.push_back(fmt::format("{} {}", file.string(), cause));
  }
  return sentences;
}

}  // namespace memtoll::read
