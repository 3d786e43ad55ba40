#include "analyzer/cli/output.hpp"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <utility>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/summary/summary.hpp"
#include "analyzer/trace/read/detect.hpp"

namespace memtoll::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::pair<std::string_view, std::string_view> kFormatOfExtension[] = {
    {".sarif.json", "sarif"}, {".sarif", "sarif"}, {".json", "json"},         {".html", "html"}, {".htm", "html"},
    {".md", "markdown"},      {".csv", "csv"},     {".markdown", "markdown"}, {".xml", "junit"}};

bool is_database(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(kMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kMagic;
}

bool lies_below(const fs::path& file, const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_regular_file(file, ignored) || !fs::is_directory(folder, ignored)) return false;
  const fs::path relative = fs::relative(file, folder, ignored);
  return !relative.empty() && *relative.begin() != "..";
}

// The file that `path` leads to through symbolic links, if a new file can take its place. It need not exist yet.
std::optional<fs::path> replaceable_file(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links <= kMostLinks; ++links) {
    const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
    // /dev/stdout and /dev/fd lead to /proc. A link there stands for an open file, which must get the text itself.
    struct statfs file_system {};
    if (statfs(folder.c_str(), &file_system) != 0 || file_system.f_type == PROC_SUPER_MAGIC) break;
    std::error_code ignored;
    const fs::file_type type = fs::symlink_status(path, ignored).type();
    if (type == fs::file_type::symlink) {
      path = folder / fs::read_symlink(path);
      continue;
    }
    const auto writable = [](const fs::path& what) { return eaccess(what.c_str(), W_OK) == 0; };
    if (type == fs::file_type::not_found || (type == fs::file_type::regular && writable(path) && writable(folder))) {
      return path;
    }
    break;
  }
  return std::nullopt;
}

}  // namespace

void say(const std::string& message) { std::fputs(("memtoll: " + printable(message) + "\n").c_str(), stderr); }

std::string shell_quoted(const std::string& word, std::string_view safe_punctuation) {
  const auto is_safe = [&](unsigned char c) {
    return std::isalnum(c) != 0 || safe_punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe)) return word;
  std::string quoted;
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return "'" + quoted + "'";
}

Argument output_argument(std::string* path) {
  return {.names = "-o,--output", .target = path, .help = "Write here, not to standard output", .value_name = "FILE"};
}

Argument format_argument(std::string* format, std::vector<std::string> choices) {
  return {.names = "--format",
          .target = format,
          .help = "The default follows the extension of -o, and is otherwise text",
          .choices = std::move(choices)};
}

void take_format_from_extension(const Command& command) {
  const auto format = std::ranges::find(command.arguments, "--format", &Argument::names);
  const auto output = std::ranges::find(command.arguments, output_argument(nullptr).names, &Argument::names);
  if (format == command.arguments.end() || output == command.arguments.end()) return;
  const std::string& path = *std::get<std::string*>(output->target);
  std::string name = path;
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  std::string& chosen = *std::get<std::string*>(format->target);
  std::string_view lacking;
  for (const auto& [extension, meaning] : kFormatOfExtension) {
    if (!name.ends_with(extension)) continue;
    if (std::ranges::count(format->choices, meaning) > 0) {
      chosen = meaning;
      return;
    }
    lacking = meaning;
  }
  if (lacking.empty()) return;
  say(fmt::format("{} has no {} format, so {} gets {}.", command.name, lacking, path, chosen));
}

Output::Output(const std::string& path, const std::vector<std::string>& inputs) : path_(path == "-" ? "" : path) {
  if (path_.empty()) {
    stream_ = stdout;
    return;
  }
  bool is_capture = is_database(path_);
  std::error_code ignored;
  for (const std::string& input : inputs) {
    is_capture = is_capture || fs::equivalent(input, path_, ignored) ||
                 (lies_below(path_, input) && (read::is_capture(path_) || is_summary(path_)));
  }
  if (is_capture) throw UserError(path_ + " holds a capture or a database, and is left alone. Give -o another file.");
}

Output::~Output() {
  if (stream_ != nullptr && stream_ != stdout) std::fclose(stream_);
}

void Output::open() {
  if (const std::optional<fs::path> file = replaceable_file(path_)) {
    replacement_.emplace(*file, ".memtoll-draft");
    return;
  }
  stream_ = std::fopen(path_.c_str(), "we");
  if (stream_ == nullptr) fail(errno);
}

void Output::write(std::string_view text) try {
  if (stream_ == nullptr && !replacement_) open();
  if (replacement_) return replacement_->write(text);
  if (std::fwrite(text.data(), 1, text.size(), stream_) != text.size()) fail(errno);
} catch (const std::system_error& error) {
  fail(error.code().value());
}

void Output::close() try {
  write("");
  if (replacement_) {
    replacement_->commit();
    replacement_.reset();
  } else if ((stream_ == stdout ? std::fflush(stream_) : std::fclose(std::exchange(stream_, nullptr))) != 0) {
    fail(errno);
  }
} catch (const std::system_error& error) {
  fail(error.code().value());
}

int Output::descriptor() const { return path_.empty() ? STDOUT_FILENO : -1; }

void Output::fail(int cause) const {
  throw UserError(
      fmt::format("cannot write {}: {}", path_.empty() ? "to standard output" : path_, std::strerror(cause)));
}

}  // namespace memtoll::cli
