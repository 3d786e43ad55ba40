// A capture reduced to the reports on its processes. docs/reference/summary-format.md describes the file.
#pragma once
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/findings/report.hpp"

namespace memtoll {

inline constexpr std::string_view kSummaryKey = "memtoll_summary";  // The first key. Its value is the version.
inline constexpr std::int64_t kSummaryVersion = 1;
inline constexpr std::string_view kSummaryExtension = ".summary.json.gz";
inline constexpr std::string_view kDraftExtension = ".summary-draft";
// An empty file with this extension marks a capture that could not be summarized, so that a report can say so.
inline constexpr std::string_view kFailedExtension = ".summary-failed";
inline constexpr std::size_t kMaxSummaryBytes = 64 << 20;  // Unpacked.

struct Summary {
  std::string written_by = MEMTOLL_VERSION;
  std::string capture;      // The file's name, without its folder.
  std::string fingerprint;  // Of that file, before it was read.
  std::string batch;        // The same in all summaries that one `memtoll summarize` wrote, with all its tasks.
  std::vector<Report> processes;
};

// Recognises a summary by its name, so that a damaged one is not skipped, or else by its first key.
bool is_summary(const std::filesystem::path& file);

// These two turn a summary into JSON and back. The second throws read::ReadError.
std::string encode_summary(Summary summary);
Summary decode_summary(std::string_view json);

// Throws UserError with one line that names the file and the cause.
Summary load_summary(const std::filesystem::path& file);

// A reader sees the old file or the new one, never a part. Throws UserError.
void store_summary(Summary summary, const std::filesystem::path& file);

// The fingerprint changes when a capture grows or is edited, but not when it is copied. Only the file's two ends are
// read.
std::string fingerprint_of(const std::filesystem::path& capture);

}  // namespace memtoll
