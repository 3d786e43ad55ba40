#include "analyzer/trace/symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

namespace memtoll {

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  // The path comes from a capture. Opening a device or a pipe could block, or do something.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return nullptr;
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->changed_at_ = status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec;
  file->descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file->descriptor_ < 0) return nullptr;
  file->elf_ = elf_begin(file->descriptor_, ELF_C_READ_MMAP, nullptr);
  if (file->elf_ == nullptr || elf_kind(file->elf_) != ELF_K_ELF) return nullptr;
  return file;
}

ElfFile::~ElfFile() {
  elf_end(elf_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::string ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  std::string text;
  for (ssize_t at = 0; at < size; ++at) text += fmt::format("{:02x}", static_cast<const unsigned char*>(bytes)[at]);
  return text;
}

std::string ElfFile::debug_link() const {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(elf_, &checksum);
  return name != nullptr ? name : "";
}

void ElfFile::index_functions() {
  indexed_ = true;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; index < INT_MAX && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0) continue;
      const char* name = elf_strptr(elf_, header.sh_link, symbol.st_name);
      if (name == nullptr || *name == 0) continue;
      functions_.push_back(
          {symbol.st_value, symbol.st_value + symbol.st_size, name, GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
    }
  }
  // If a function has several names, the last one is used. Global names sort last, because they say more.
  std::stable_sort(functions_.begin(), functions_.end(), [](const Function& left, const Function& right) {
    return left.start != right.start ? left.start < right.start : !left.global && right.global;
  });
}

const char* ElfFile::function_at(std::uint64_t address) {
  if (!indexed_) index_functions();
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  return after != functions_.begin() && address < std::prev(after)->end ? std::prev(after)->name : nullptr;
}

}  // namespace memtoll
