#include "stacks/modules.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>

#include "process/dl_iterate_wrapper.hpp"

namespace memtoll::stacks {
namespace {

std::string hex(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

std::string build_id_in(std::span<const unsigned char> notes, std::size_t alignment) {
  const auto aligned = [&](std::size_t size) { return (size + alignment - 1) / alignment * alignment; };
  for (ElfW(Nhdr) note; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t value = aligned(sizeof note + note.n_namesz);
    if (value + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && std::memcmp(&notes[sizeof note], "GNU", 4) == 0) {
      return hex(notes.subspan(value, note.n_descsz));
    }
    notes = notes.subspan(std::min(notes.size(), aligned(value + note.n_descsz)));
  }
  return {};
}

LoadedModule describe_module(const dl_phdr_info& info) {
  LoadedModule loaded{.module = {.path = info.dlpi_name != nullptr ? info.dlpi_name : ""},
                      .bias = info.dlpi_addr,
                      .start = UINTPTR_MAX};
  const std::span segments(info.dlpi_phdr, info.dlpi_phnum);
  loaded.segments.assign(segments.begin(), segments.end());
  // A tool such as patchelf can leave a note that no segment loads.
  const auto is_mapped = [&](const ElfW(Phdr) & note) {
    return std::ranges::any_of(segments, [&](const ElfW(Phdr) & load) {
      return load.p_type == PT_LOAD && (load.p_flags & PF_R) != 0 && note.p_vaddr >= load.p_vaddr &&
             note.p_vaddr + note.p_memsz <= load.p_vaddr + load.p_filesz;
    });
  };
  for (const ElfW(Phdr) & segment : segments) {
    const std::uintptr_t start = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      loaded.start = std::min(loaded.start, start);
      loaded.end = std::max(loaded.end, start + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && loaded.module.build_id.empty() && is_mapped(segment)) {
      const std::span notes(reinterpret_cast<const unsigned char*>(start), segment.p_memsz);
      loaded.module.build_id = build_id_in(notes, segment.p_align == 8 ? 8 : 4);
    }
  }
  return loaded;
}

struct Scan {
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;
  std::vector<LoadedModule> modules;  // Stays empty if the counts of loads and unloads have not changed.
  bool failed = false;
};

int visit(dl_phdr_info* info, std::size_t /*size*/, void* state) {
  Scan& scan = *static_cast<Scan*>(state);
  if (scan.modules.empty() && info->dlpi_adds == scan.loads && info->dlpi_subs == scan.unloads) return 1;
  scan.loads = info->dlpi_adds;
  scan.unloads = info->dlpi_subs;
  try {
    scan.modules.push_back(describe_module(*info));
    return 0;
  } catch (const std::bad_alloc&) {  // The loader holds its lock, so nothing may be thrown through it.
    scan.failed = true;
    return 1;
  }
}

}  // namespace

std::shared_ptr<ModuleMap> ModuleMap::read(const std::shared_ptr<ModuleMap>& known) noexcept try {
  Scan scan{.loads = known->loads_, .unloads = known->unloads_};
  agent::iterate_modules_after_forks(visit, &scan);
  if (scan.failed) return nullptr;
  if (scan.modules.empty()) return known;
  std::ranges::sort(scan.modules, {}, &LoadedModule::start);
  auto map = std::make_shared<ModuleMap>();
  map->modules_ = std::move(scan.modules);
  map->loads_ = scan.loads;
  map->unloads_ = scan.unloads;
  for (const LoadedModule& loaded : map->modules_) {
    map->headers_.push_back({.dlpi_addr = loaded.bias,
                             .dlpi_name = loaded.module.path.c_str(),
                             .dlpi_phdr = loaded.segments.data(),
                             .dlpi_phnum = static_cast<ElfW(Half)>(loaded.segments.size())});
  }
  return map;
} catch (const std::bad_alloc&) {
  return nullptr;
}

LoadedModule* ModuleMap::find(std::uintptr_t pc) {
  const auto after = std::ranges::upper_bound(modules_, pc, {}, &LoadedModule::start);
  return after != modules_.begin() && pc < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

std::string real_path(const LoadedModule& loaded) {
  if (loaded.module.path.starts_with('/')) return loaded.module.path;
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> maps(std::fopen("/proc/self/maps", "re"), std::fclose);
  std::vector<char> line(8192);
  while (maps && std::fgets(line.data(), static_cast<int>(line.size()), maps.get()) != nullptr) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    if (std::sscanf(line.data(), "%" SCNxPTR "-%" SCNxPTR, &start, &end) != 2 || loaded.start >= end) continue;
    const char* const slash = std::strchr(line.data(), '/');
    if (slash == nullptr) break;
    std::string_view path(slash, std::strcspn(slash, "\n"));
    constexpr std::string_view kDeleted = " (deleted)";
    if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
    return std::string(path);
  }
  return loaded.module.path.empty() ? "[program]" : loaded.module.path;
}

}  // namespace memtoll::stacks
