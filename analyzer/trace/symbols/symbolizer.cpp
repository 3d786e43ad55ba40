#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <list>
#include <map>
#include <set>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"
#include "analyzer/trace/symbols/debug_info.hpp"
#include "analyzer/trace/symbols/elf_file.hpp"
#include "analyzer/trace/symbols/resolve.hpp"
#include "memtoll/facts.hpp"

namespace memtoll {
namespace {

// Each open binary holds one or two descriptors, and a capture can name any number of binaries.
constexpr std::size_t kMaxOpenBinaries = 128;

// The templates of PyTorch have names of kilobytes, and they are in every one of its thousands of stacks.
constexpr std::size_t kMaxFullName = 160;

// The places where GDB looks, and where a build most often leaves such a file.
std::vector<std::string> debug_file_places(const std::filesystem::path& binary, const std::string& build_id,
                                           const std::string& link) {
  const std::string root = "/usr/lib/debug";
  const std::string folder = binary.parent_path();
  std::vector<std::string> places{binary.string() + ".debug"};
  if (!link.empty()) {
    places.insert(places.end(), {folder + "/" + link, folder + "/.debug/" + link, root + folder + "/" + link});
  }
  if (build_id.size() > 2 && build_id.find_first_not_of("0123456789abcdef") == std::string::npos) {
    places.push_back(root + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) + ".debug");
  }
  return places;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "";
}

// What is known of one recorded module: from the binary itself, from its debug file, or from both.
class Binary {
 public:
  Binary(const std::string& path, const std::string& build_id) {
    std::unique_ptr<ElfFile> file = ElfFile::open(path);
    const std::string link = file ? file->debug_link() : "";
    if (file && file->build_id() == build_id) add(std::move(file));
    if (build_id.empty()) return;
    for (const std::string& place : debug_file_places(path, build_id, link)) {
      if (debug_info_) break;
      file = ElfFile::open(place);
      if (file && file->build_id() == build_id) add(std::move(file));
    }
  }

  bool found() const { return !files_.empty(); }
  bool has_lines() const { return debug_info_.has_value(); }
  Ns changed_at() const { return files_.front()->changed_at(); }

  const std::vector<Frame>& resolve(std::uint64_t address) {
    const auto [known, is_new] = frames_.try_emplace(address);
    if (is_new) known->second = look_up(address);
    return known->second;
  }

 private:
  std::vector<Frame> look_up(std::uint64_t address) {
    std::vector<Frame> frames = debug_info_ ? debug_info_->resolve(address) : std::vector<Frame>();
    if (frames.empty()) frames.emplace_back();
    for (const std::unique_ptr<ElfFile>& file : files_) {
      if (!frames.back().function.empty()) break;
      if (const char* symbol = file->function_at(address)) frames.back().function = demangle(symbol);
    }
    if (frames.size() == 1 && frames[0] == Frame{}) frames.clear();
    for (Frame& frame : frames) {
      if (frame.function.size() > kMaxFullName) frame.function = short_name(frame.function);
    }
    return frames;
  }

  void add(std::unique_ptr<ElfFile> file) {
    files_.push_back(std::move(file));
    debug_info_.emplace(files_.back()->get());
    if (debug_info_->empty()) debug_info_.reset();
  }

  std::vector<std::unique_ptr<ElfFile>> files_;
  std::optional<DebugInfo> debug_info_;  // It points into one of `files_`, so it must be destroyed first.
  std::map<std::uint64_t, std::vector<Frame>> frames_;
};

// The binaries that are open. Beyond kMaxOpenBinaries, the one that has gone unused for longest is closed.
class BinaryCache {
 public:
  // Null if neither the binary nor its debug file is on this machine.
  Binary* find(const std::string& path, const std::string& build_id) {
    // A copy at another path is the same code. It is worth opening only while no copy has given source lines.
    const auto known = std::ranges::find_if(open_, [&](const Entry& entry) {
      return entry.build_id == build_id && (entry.path == path || (!build_id.empty() && entry.binary.has_lines()));
    });
    if (known != open_.end()) {
      open_.splice(open_.begin(), open_, known);
      return &known->binary;
    }
    if (missing_.contains({path, build_id})) return nullptr;
    Binary binary(path, build_id);
    if (!binary.found()) {
      missing_.emplace(path, build_id);
      return nullptr;
    }
    if (open_.size() == kMaxOpenBinaries) open_.pop_back();
    open_.push_front({path, build_id, std::move(binary)});
    return &open_.front().binary;
  }

 private:
  struct Entry {
    std::string path;
    std::string build_id;
    Binary binary;
  };

  std::list<Entry> open_;  // The latest first.
  std::set<std::pair<std::string, std::string>> missing_;
};

}  // namespace

Symbolizer::Symbolizer(const Facts& process) {
  if (process.text(fact::host) == host_name()) ran_here_at_ = process.number(fact::time_origin_ns);
}

std::vector<Frame> Symbolizer::resolve(const std::string& module, const std::string& build_id,
                                       std::uint64_t address) const {
  static BinaryCache binaries;
  if (!module.starts_with('/') || (build_id.empty() && !ran_here_at_)) return {};
  Binary* binary = binaries.find(module, build_id);
  if (binary == nullptr || (build_id.empty() && binary->changed_at() > ran_here_at_)) return {};
  return binary->resolve(address);
}

}  // namespace memtoll
