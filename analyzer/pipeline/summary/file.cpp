#include "analyzer/trace/read/file.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <system_error>

#include "analyzer/base/atomic_file.hpp"
#include "analyzer/base/error.hpp"
#include "analyzer/base/gzip.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/summary/summary.hpp"
#include "analyzer/trace/read/detect.hpp"
#include "analyzer/trace/read/json/bytes.hpp"
#include "analyzer/trace/read/read_error.hpp"

namespace memtoll {
namespace {

namespace fs = std::filesystem;

std::string unpacked(const fs::path& file) {
  constexpr std::size_t kPiece = 16 << 10;
  read::Bytes bytes(file);
  std::string text;
  for (std::size_t got = kPiece; got == kPiece;) {
    const std::size_t had = text.size();
    if (had > kMaxSummaryBytes)
      throw read::ReadError(
          fmt::format("unpacks to more than {}, which no summary does.", format_bytes(kMaxSummaryBytes)));
    text.resize(had + kPiece);
    got = bytes.read(std::span(text).subspan(had));
    text.resize(had + got);
  }
  return text;
}

}  // namespace

bool is_summary(const fs::path& file) {
  if (file.native().ends_with(kSummaryExtension)) return true;
  try {
    if (read::container_of(file) != read::Container::json) return false;
    const std::string head = read::unpacked_head(file, 64);
    const std::size_t key = head.find('"');
    return key != std::string::npos &&
           std::string_view(head).substr(key).starts_with(fmt::format("\"{}\"", kSummaryKey));
  } catch (const read::ReadError&) {
    return false;
  }
}

Summary load_summary(const fs::path& file) try {
  return decode_summary(unpacked(file));
} catch (const read::ReadError& refusal) {
  throw UserError(fmt::format("{} {}", file.string(), refusal.what()));
}

void store_summary(Summary summary, const fs::path& file) {
  const std::string capture = summary.capture, text = encode_summary(std::move(summary));
  if (text.size() > kMaxSummaryBytes) {
    throw UserError(fmt::format("the summary of {} would be over {}. Give `memtoll report` the capture itself.",
                                capture, format_bytes(kMaxSummaryBytes)));
  }
  try {
    AtomicFile output(file, kDraftExtension);
    Gzip gzip([&](std::string_view packed) { output.write(packed); }, Z_DEFAULT_COMPRESSION);
    gzip.write(text);
    gzip.finish();
    output.commit();
  } catch (const std::system_error& error) {
    throw UserError(
        fmt::format("{} cannot be written: {}. Name another folder with -o.", file.string(), error.code().message()));
  }
}

std::string fingerprint_of(const fs::path& capture) try {
  constexpr std::uint64_t kEnd = 64 << 10;
  const read::File file(capture);
  std::string ends = file.head(kEnd);
  const std::size_t head = ends.size();
  ends.resize(2 * head);
  file.read(file.size() - std::min<std::uint64_t>(head, file.size()), std::span(ends).subspan(head));
  // A process that is still running, or was killed, has its newest rows in SQLite's write-ahead log. That log can
  // change without growing, so its modification time is included.
  std::error_code absent;
  const fs::path log = capture.string() + "-wal";
  const std::uintmax_t log_size = fs::file_size(log, absent);
  if (!absent && log_size > 0)
    ends += fmt::format("{} {}", log_size, fs::last_write_time(log, absent).time_since_epoch().count());
  return fmt::format("{}-{:08x}", file.size(), crc32_z(0, reinterpret_cast<const Bytef*>(ends.data()), ends.size()));
} catch (const read::ReadError& refusal) {
  throw UserError(fmt::format("{} {}", capture.string(), refusal.what()));
}

}  // namespace memtoll
