#include "analyzer/trace/read/detect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/trace/read/file.hpp"
#include "analyzer/trace/read/json/bytes.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "analyzer/trace/read/readers.hpp"
#include "memtoll/schema.hpp"

namespace memtoll::read {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kHeadBytes = 4096;
constexpr std::string_view kSqliteMagic = "SQLite format 3\0"sv;

constexpr std::pair<std::string_view, std::string_view> kArchives[] = {
    {"\3757zXZ", "xz"}, {"BZh", "bzip2"}, {"PK\x03\x04", "zip"}, {"7z\xBC\xAF", "7-Zip"}, {"\x04\x22\x4D\x18", "lz4"}};

// Throws ReadError for the kinds of file that users are known to try.
void refuse_known_kinds(const std::filesystem::path& file, std::string_view head) {
  constexpr std::size_t kTarMagicOffset = 257;
  const std::string_view tar_magic = head.substr(std::min(head.size(), kTarMagicOffset), 6);
  if (tar_magic == "ustar\0"sv || (tar_magic == "ustar " && head.find('\0') < kTarMagicOffset)) {
    throw ReadError("is packed with tar. Unpack it first.");
  }
  for (const auto& [magic, tool] : kArchives) {
    if (head.starts_with(magic)) throw ReadError(fmt::format("is packed with {}. Unpack it first.", tool));
  }
  if (head.starts_with("NVIDIA Tegra Profiler Report")) {
    throw ReadError(
        fmt::format("is in Nsight Systems' closed format. Run `nsys export --type sqlite {}`, and give "
                    "memtoll the .sqlite file.",
                    file.string()));
  }
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) throw ReadError("is in UTF-16. Save it as UTF-8.");
  // An .xplane.pb file starts with its first plane, and that with its name.
  const std::string_view plane = head.substr(0, 32);
  if (plane.starts_with('\n') && (plane.find("/host:") != plane.npos || plane.find("/device:") != plane.npos)) {
    throw xla_trace();
  }
}

bool starts_as_json(std::string_view head) {
  if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
  const std::size_t first = head.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && (head[first] == '{' || head[first] == '[');
}

// A folder may hold other JSON files, such as memtoll's own reports and timelines.
bool resembles_trace(const std::filesystem::path& file) {
  const std::string head = unpacked_head(file, 256 << 10);
  const auto has = [&](const char* name) { return head.find(fmt::format("\"{}\"", name)) != std::string::npos; };
  constexpr std::array kSigns{"deviceProperties", "External id", "cpu_op", "cuda_runtime", "python_function"};
  return (has("traceEvents") || has("ph")) && std::ranges::any_of(kSigns, has);
}

}  // namespace

std::string unpacked_head(const std::filesystem::path& file, std::size_t bytes) {
  std::string head(bytes, '\0');
  try {
    head.resize(Bytes(file).read(head));
  } catch (const ReadError&) {
    head.resize(head.find_last_not_of('\0') + 1);
  }
  return head;
}

Container container_of(const std::filesystem::path& file) {
  const std::string head = File(file).head(kHeadBytes);
  if (head.empty()) throw ReadError("is empty. The program that wrote it may have been stopped, or the disk was full.");
  if (kSqliteMagic.starts_with(std::string_view(head).substr(0, kSqliteMagic.size()))) return Container::sqlite;
  if (const std::string_view packing = packing_of(head); !packing.empty()) {
    const std::string inside = unpacked_head(file, kHeadBytes);
    if (inside.starts_with(kSqliteMagic)) {
      throw ReadError(fmt::format("is an SQLite file packed with {}. Unpack it first.", packing));
    }
    if (!packing_of(inside).empty()) throw ReadError("is packed twice. Unpack it first.");
    refuse_known_kinds(file, inside);
    return Container::json;
  }
  refuse_known_kinds(file, head);
  if (starts_as_json(head)) return Container::json;
  throw ReadError(
      "is not a capture. memtoll reads its own, Nsight Systems SQLite exports, nvprof files and PyTorch traces.");
}

std::optional<Format> format_of(Tables& tables) {
  if (tables.pragma("application_id") == kApplicationId) return Format::memtoll;
  if (tables.has("StringIds")) return Format::nsys;
  if (tables.has("StringTable") && tables.has("CUPTI_ACTIVITY_KIND_MEMCPY")) return Format::nvprof;
  return std::nullopt;
}

bool is_capture(const std::filesystem::path& file) {
  try {
    if (container_of(file) == Container::json) return resembles_trace(file);
  } catch (const ReadError&) {
    return false;
  }
  try {
    Tables tables(file);
    return format_of(tables).has_value();
  } catch (const std::runtime_error&) {
    return true;
  }
}

bool is_run_folder(const std::filesystem::path& folder) {
  const std::string name = folder.filename().string();
  return name.size() > 4 && name.starts_with("run-") && name.find_first_not_of("0123456789", 4) == std::string::npos;
}

bool is_named_as_own(const std::filesystem::path& file) {
  return file.extension() == kCaptureExtension && is_run_folder(file.parent_path());
}

}  // namespace memtoll::read
