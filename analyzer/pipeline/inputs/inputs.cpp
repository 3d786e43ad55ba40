#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <utility>

#include "analyzer/base/error.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/pipeline/inputs/inputs.hpp"
#include "analyzer/pipeline/inputs/unreadable.hpp"
#include "analyzer/pipeline/summary/summary.hpp"
#include "analyzer/trace/read/detect.hpp"

namespace memtoll {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

struct Listing {
  Paths captures;
  TextLog summaries;
  std::size_t summary_count = 0;
  read::UnreadableFiles unreadable;
  Paths folders;
  Paths runs;  // The folders that `memtoll run` made, oldest first.
};

// Shorter names first, so that numbers in them are in order.
void sort_by_name(Paths& paths) {
  std::ranges::sort(paths, [](const fs::path& a, const fs::path& b) {
    return std::pair(a.native().size(), std::string_view(a.native())) <
           std::pair(b.native().size(), std::string_view(b.native()));
  });
}

struct stat status_of(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0) return status;
  if (errno == ENOENT)
    throw UserError(fmt::format("{} does not exist. Give a capture, or a folder of them.", path.string()));
  throw UserError(fmt::format("{} cannot be read: {}.", path.string(), std::strerror(errno)));
}

FileSet::Identity identity_of(const fs::path& file) {
  const struct stat status = status_of(file);
  return {status.st_dev, status.st_ino};
}

class Finder {
 public:
  explicit Finder(Purpose purpose) : purpose_(purpose) {}

  void add(const fs::path& path) {
    const mode_t mode = status_of(path).st_mode;
    if (S_ISDIR(mode)) return add_folder(path);
    S_ISREG(mode) && is_summary(path) ? add_summary(path) : add_capture(path);
  }

  Inputs finish() {
    inputs_.summaries.seal();
    if (inputs_.files.empty() && inputs_.summaries.empty() && !inputs_.unreadable.empty()) {
      const std::size_t more = inputs_.unreadable.size() - 1;
      throw UserError(inputs_.unreadable.begin()->second +
                      (more > 0 ? fmt::format(" {} cannot be read either.", counted(more, "other file")) : ""));
    }
    if (purpose_ == Purpose::report) return std::move(inputs_);
    if (purpose_ == Purpose::events) require_captures();
    if (inputs_.files.empty() && !inputs_.summaries.empty())
      throw UserError("there is no capture to summarize. These are summaries already: give them to `memtoll report`.");
    inputs_.summaries = {};
    return std::move(inputs_);
  }

  Paths runs_in(const fs::path& folder) const { return list(folder).runs; }

 private:
  void add_capture(const fs::path& file) {
    if (captures_.insert(identity_of(file)).second) inputs_.files.push_back(file);
  }
  void add_summary(const fs::path& file) { inputs_.summaries.add(file, identity_of(file)); }

  // Thousands of tasks may list one folder at once, so for `summarize` this opens as few files as it can.
  Listing list(const fs::path& folder) const {
    Listing listing;
    Paths others;
    std::error_code error;
    const fs::directory_iterator entries(folder, error);
    if (error) throw UserError(fmt::format("{} cannot be read: {}.", folder.string(), error.message()));
    for (const fs::directory_entry& entry : entries) {
      const fs::path& path = entry.path();
      const bool regular = entry.is_regular_file(error), dangling = !entry.exists(error);
      // A launcher that finds no room for a run's folder leaves an empty file under its name.
      const bool lost_run = read::is_run_folder(path) && (dangling || (regular && entry.file_size(error) == 0));
      if (entry.is_directory(error) || lost_run) {
        (read::is_run_folder(path) ? listing.runs : listing.folders).push_back(path);
        continue;
      }
      // memtoll's own drafts and messages are hidden files.
      const bool hidden = path.filename().native().starts_with('.');
      if ((!regular && !dangling) || path.native().ends_with(kDraftExtension) || (hidden && path.extension() == ".new"))
        continue;
      const bool trusted = purpose_ == Purpose::summarize && !hidden && regular && read::is_named_as_own(path);
      if (!trusted && !(hidden && dangling) && is_summary(path)) {
        listing.summaries.add(path.native());
        ++listing.summary_count;
      } else if (trusted || read::is_capture(path)) {
        listing.captures.push_back(path);
      } else if (!hidden) {
        others.push_back(path);
      }
    }
    for (Paths* paths : {&listing.captures, &listing.folders, &listing.runs, &others}) sort_by_name(*paths);
    listing.unreadable = read::find_unreadable(others, listing.captures);
    return listing;
  }

  // Takes the newest run if the folder holds runs, and else the files that lie directly in it. True if there are any.
  bool take(const fs::path& folder, const Listing& listing) {
    if (listing.runs.empty()) return take_files(listing);
    const fs::path& newest = listing.runs.back();
    if (std::error_code error; !fs::is_directory(newest, error)) {
      throw UserError(fmt::format("{}, the newest run, was not recorded: it is no folder. The disk may have been full.",
                                  newest.string()));
    }
    if (listing.runs.size() > 1) inputs_.notes.push_back(newest_run_note(folder, listing.runs));
    const auto leave_out = [&](std::size_t count, std::string_view one, std::string_view many) {
      if (count == 0) return;
      inputs_.notes.push_back(fmt::format("Left out {} lying beside the runs in {}. Give a file's own path to read it.",
                                          counted(count, one, many), folder.string()));
    };
    leave_out(listing.captures.size(), "capture", "captures");
    if (purpose_ == Purpose::report) leave_out(listing.summary_count, "summary", "summaries");
    return take_files(list(newest));
  }

  bool take_files(const Listing& listing) {
    for (const fs::path& file : listing.captures) add_capture(file);
    for (std::uint64_t at = 0; at != listing.summaries.end(); at = listing.summaries.after(at))
      add_summary(listing.summaries.at(at));
    inputs_.unreadable.insert(listing.unreadable.begin(), listing.unreadable.end());
    return !listing.captures.empty() || listing.summary_count > 0;
  }

  void add_folder(const fs::path& folder) {
    const std::size_t unreadable_before = inputs_.unreadable.size();
    const Listing listing = list(folder);
    bool found = take(folder, listing);
    // Look in subfolders if nothing usable was found here. Only a report can use summaries. `summarize` must ignore
    // them, so that every task finds the same captures even after another task has written its summary.
    if (listing.runs.empty() && (purpose_ == Purpose::report ? !found : listing.captures.empty())) {
      for (const fs::path& inner : listing.folders) found = take(inner, list(inner)) || found;
    }
    if (found || inputs_.unreadable.size() > unreadable_before) return;
    throw UserError(fmt::format("{} holds no capture. Record one with `memtoll run`, or give the path of a file.",
                                (listing.runs.empty() ? folder : listing.runs.back()).string()));
  }

  void require_captures() const {
    if (inputs_.summaries.empty()) return;
    std::set<std::string> beside, fingerprints;
    for (const fs::path& file : inputs_.files) beside.insert(file.string() + std::string(kSummaryExtension));
    inputs_.summaries.for_each([&](const fs::path& file) {
      if (beside.contains(file.string())) return;
      if (fingerprints.empty()) {
        for (const fs::path& capture : inputs_.files) fingerprints.insert(fingerprint_of(capture));
      }
      const Summary summary = load_summary(file);
      if (fingerprints.contains(summary.fingerprint)) return;
      throw UserError(
          fmt::format("{} is a summary, and holds no events to list, export or filter. Give its capture, {}.",
                      file.string(), summary.capture));
    });
  }

  Purpose purpose_;
  Inputs inputs_;
  std::set<FileSet::Identity> captures_;
};

}  // namespace

Inputs find_inputs(const std::vector<std::string>& paths, Purpose purpose) {
  Finder finder(purpose);
  const std::set<std::string> given(paths.begin(), paths.end());
  for (const std::string& path : paths) {
    // A shell pattern such as `folder/*` names a capture's -wal and -shm files too.
    if (read::is_companion(path) && given.contains(path.substr(0, path.rfind('-')))) continue;
    finder.add(path == "-" && !fs::exists(path) ? "/dev/stdin" : path);
  }
  return finder.finish();
}

std::vector<fs::path> runs_in(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error) ? Finder(Purpose::report).runs_in(path) : Paths();
}

std::string newest_run_note(const fs::path& folder, const std::vector<fs::path>& runs) {
  return fmt::format("Reading {}, the newest of {} in {}. Give a run's own folder to read another.",
                     runs.back().filename().string(), counted(runs.size(), "run"), folder.string());
}

}  // namespace memtoll
