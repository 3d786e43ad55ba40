#include "analyzer/trace/symbols/debug_info.hpp"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>

#include "analyzer/base/text.hpp"

namespace memtoll {
namespace {

constexpr int kMaxNesting = 200;

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) visit(child);
}

const char* text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

Dwarf_Word number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

// The entry that stands where the source declares the function.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMaxNesting; ++step) {
    Dwarf_Attribute attribute;
    const bool refers = dwarf_attr(&die, DW_AT_abstract_origin, &attribute) != nullptr ||
                        dwarf_attr(&die, DW_AT_specification, &attribute) != nullptr;
    Dwarf_Die target;
    if (!refers || dwarf_formref_die(&attribute, &target) == nullptr) break;
    die = target;
  }
  return die;
}

// With -gsplit-dwarf the unit in the binary holds the lines, and one in a .dwo file holds the rest.
Dwarf_Die full_unit(Dwarf_Die unit) {
  std::uint8_t type = 0;
  Dwarf_Die split{};
  const int status = dwarf_cu_info(unit.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  return status == 0 && type == DW_UT_skeleton && split.addr != nullptr ? split : unit;
}

std::string full_path(const char* file, Dwarf_Die unit) {
  if (file == nullptr) return {};
  const char* folder = text_of(unit, DW_AT_comp_dir);
  const std::filesystem::path base = folder != nullptr && *folder == '/' ? folder : "";
  return (base / file).lexically_normal();
}

// Adds the functions inlined in `scope` at the address, outermost first.
void add_inlined(Dwarf_Die scope, std::uint64_t address, int depth, std::vector<Dwarf_Die>& chain) {
  const std::size_t before = chain.size();
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (chain.size() != before || (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block)) return;
    if (depth == kMaxNesting || dwarf_haspc(&child, address) != 1) return;
    if (tag == DW_TAG_inlined_subroutine) chain.push_back(child);
    add_inlined(child, address, depth + 1, chain);
  });
}

Frame line_at(Dwarf_Die unit, std::uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return {.file = full_path(dwarf_linesrc(row, nullptr, nullptr), unit), .line = static_cast<std::uint32_t>(line)};
}

Frame line_that_calls(Dwarf_Die inlined, Dwarf_Die unit) {
  Dwarf_Die own_unit;
  Dwarf_Files* files = nullptr;
  std::size_t count = 0;
  if (dwarf_diecu(&inlined, &own_unit, nullptr, nullptr) == nullptr) return {};
  if (dwarf_getsrcfiles(&own_unit, &files, &count) != 0) return {};
  return {.file = full_path(dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), nullptr, nullptr), unit),
          .line = static_cast<std::uint32_t>(number_of(inlined, DW_AT_call_line))};
}

bool is_julia(Dwarf_Die unit) { return dwarf_srclang(&unit) == DW_LANG_Julia; }

// Julia's linkage names have a prefix and a serial number. It ends the name of an inlined function with a semicolon.
std::string julia_name(Dwarf_Die die) {
  const char* name = text_of(die, DW_AT_name);
  const std::string_view text = name != nullptr ? name : "";
  return std::string(text.substr(0, text.find(';')));
}

bool is_named_scope(int tag) {
  return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
         tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_module;
}

}  // namespace

DebugInfo::DebugInfo(Elf* elf) : dwarf_(dwarf_begin_elf(elf, DWARF_C_READ, nullptr), dwarf_end) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_ && dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (die.addr != nullptr) add_spans(die, units_);
  }
  std::ranges::stable_sort(units_, {}, &Span::start);
}

// A linker moves the code that it discards to address 0 or 1.
void DebugInfo::add_spans(Dwarf_Die die, Spans& spans) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start > 1 && start < end) spans.push_back({start, end, die});
  }
}

const DebugInfo::Span* DebugInfo::find(const Spans& spans, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Span::start);
  return after != spans.begin() && address < std::prev(after)->end ? &*std::prev(after) : nullptr;
}

void DebugInfo::index(Dwarf_Die parent, int depth, Spans& functions) {
  if (depth == kMaxNesting) return;
  for_each_child(parent, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if (!is_named_scope(tag) && tag != DW_TAG_lexical_block) return;
    if (depth > 0) enclosing_.emplace(child.addr, parent);
    if (tag == DW_TAG_subprogram) add_spans(child, functions);
    index(child, depth + 1, functions);
  });
}

const DebugInfo::Spans& DebugInfo::functions_of(Dwarf_Die unit) {
  const auto [entry, is_new] = functions_.try_emplace(unit.addr);
  if (is_new) {
    index(full_unit(unit), 0, entry->second);
    std::ranges::stable_sort(entry->second, {}, &Span::start);
  }
  return entry->second;
}

// Functions that no other file can call have no mangled name, so theirs is put together from the scopes around them.
std::string DebugInfo::name_of(Dwarf_Die die, int depth) {
  const int tag = dwarf_tag(&die);
  if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
    for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
      if (const char* mangled = text_of(die, attribute)) return demangle(mangled);
    }
  }
  const char* own = text_of(die, DW_AT_name);
  std::string name = own != nullptr ? own : "";
  const bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
  if (is_class && name.empty()) name = "{lambda}";
  Dwarf_Die declaration = declaration_of(die);
  // Link-time optimisation leaves the declaration in another unit than the code.
  if (Dwarf_Die unit; dwarf_diecu(&declaration, &unit, nullptr, nullptr) != nullptr) functions_of(unit);
  const auto around = enclosing_.find(declaration.addr);
  const std::string scope =
      around == enclosing_.end() || depth == kMaxNesting ? "" : name_of(around->second, depth + 1);
  return scope.empty() || name.empty() ? scope + name : scope + "::" + name;
}

std::vector<Frame> DebugInfo::resolve(std::uint64_t address) {
  const Span* unit = find(units_, address);
  if (unit == nullptr) return {};
  std::vector<Frame> frames{line_at(unit->die, address)};
  const Span* function = find(functions_of(unit->die), address);
  if (function == nullptr) return frames;
  const bool julia = is_julia(unit->die);
  const auto name = [&](Dwarf_Die die) {
    frames.back().function = julia ? julia_name(die) : name_of(die);
    frames.back().language = julia ? Language::julia : Language::native;
  };
  std::vector<Dwarf_Die> inlined;
  add_inlined(function->die, address, 0, inlined);
  for (; !inlined.empty(); inlined.pop_back()) {
    name(inlined.back());
    frames.push_back(line_that_calls(inlined.back(), unit->die));
  }
  name(function->die);
  return frames;
}

}  // namespace memtoll
