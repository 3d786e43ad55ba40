#include "analyzer/pipeline/inputs/unreadable.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "analyzer/base/function_names.hpp"
#include "analyzer/pipeline/summary/summary.hpp"
#include "analyzer/trace/read/detect.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "memtoll/launcher.hpp"
#include "memtoll/schema.hpp"

namespace memtoll::read {
namespace {

namespace fs = std::filesystem;

constexpr std::array kCompressedExtensions{".gz", ".zst", ".xz", ".bz2", ".lz4", ".zip", ".7z"};
constexpr std::array kCaptureExtensions{".sqlite", ".sqlite-wal", ".nvvp", ".nvprof", ".nsys-rep", ".qdrep"};
constexpr std::size_t kHeadSearched = 256 << 10;
constexpr std::string_view kPytorchEnding = ".pt.trace.json";

fs::path unpacked_name(fs::path file) {
  while (std::ranges::count(kCompressedExtensions, file.extension().native()) > 0) file.replace_extension();
  return file;
}

bool exists(const fs::path& file) {
  std::error_code ignored;
  return fs::exists(file, ignored);
}

// Nothing is missing if a compressed copy lies beside the capture itself or its summary, or if a file in the closed
// format of Nsight Systems lies beside its export.
bool has_readable_twin(const fs::path& file) {
  const fs::path unpacked = unpacked_name(file);
  const bool closed = unpacked.extension() == ".nsys-rep" || unpacked.extension() == ".qdrep";
  const bool has_original = read::exists(unpacked) || read::exists(unpacked.string() + std::string(kSummaryExtension));
  return (unpacked != file && has_original) ||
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

// An archive lists its first files near its start. One that has been unpacked beside itself is ignored.
bool is_archive_of_captures(const fs::path& file) {
  const fs::path name = unpacked_name(file);
  if (name.extension() != ".tar" && name.extension() != ".tgz" && file.extension() != ".zip") return false;
  return !read::exists(fs::path(name).replace_extension()) &&
         contains_any(unpacked_head(file, kHeadSearched), {".sqlite", ".nvvp", ".nsys-rep", kPytorchEnding});
}

// A JSON trace that is cut off before its first event is not detected as a capture, so look for it here.
bool is_cut_short_trace(const fs::path& file) {
  constexpr std::size_t kBeforeAnyKey = 32;
  const std::string text = unpacked_head(file, kHeadSearched);
  return text.size() < kHeadSearched && !nlohmann::json::accept(text) &&
         (text.size() < kBeforeAnyKey || contains_any(text, {"schemaVersion", "traceEvents", "distributedInfo"}));
}

// Why the file cannot be read, worded to follow its name. Empty for a valid database or JSON file of another program.
std::string why_unreadable(const fs::path& file) try {
  const std::string stem = file.stem();
  if (const std::size_t mark = stem.find(launcher::kNotRecorded); mark != std::string::npos) {
    std::string cause = stem.substr(mark + launcher::kNotRecorded.size());
    std::ranges::replace(cause, '_', ' ');
    return fmt::format("marks a process that could not create its capture: {}.", cause);
  }
  if (file.extension() == kFailedExtension)
    return "marks a capture that `memtoll summarize` could not read. Summarize it again, or delete the mark.";
  if (file.extension() == ".sqlite-wal") return "is the log of a capture that is missing.";
  if (!read::exists(file) && fs::is_symlink(file)) return "is a link to a file that does not exist.";
  if (container_of(file) == Container::sqlite) {
    return Tables(file).pragma("schema_version") == 0 ? "holds no table. Its -wal file may be missing." : "";
  }
  if (is_cut_short_trace(file)) return "is cut short. Copy or record it again.";
  return unpacked_name(file).native().ends_with(kPytorchEnding) ? "holds no event of PyTorch's profiler." : "";
} catch (const ReadError& refusal) {
  return refusal.what();
}

}  // namespace

bool is_companion(const fs::path& file) {
  const std::string_view name = file.native();
  return std::ranges::any_of(std::array<std::string_view, 3>{"-wal", "-shm", "-journal"}, [&](std::string_view ending) {
    return name.ends_with(ending) && read::exists(name.substr(0, name.size() - ending.size()));
  });
}

UnreadableFiles find_unreadable(const std::vector<fs::path>& others, const std::vector<fs::path>& captures) {
  std::set<fs::path> extensions(kCaptureExtensions.begin(), kCaptureExtensions.end());
  for (const fs::path& capture : captures) extensions.insert(unpacked_name(capture).extension());
  extensions.insert(kFailedExtension);
  extensions.erase("");
  UnreadableFiles found;
  for (const fs::path& file : others) {
    const fs::path name = unpacked_name(file);
    const bool named_like_one = extensions.contains(name.extension()) || name.native().ends_with(kPytorchEnding) ||
                                is_archive_of_captures(file);
    if (!named_like_one || is_companion(file) || has_readable_twin(file) || is_own_output(file)) continue;
    const std::string cause = why_unreadable(file);
    if (!cause.empty()) found[file] = fmt::format("{} {}", file.string(), cause);
  }
  return found;
}

}  // namespace memtoll::read
