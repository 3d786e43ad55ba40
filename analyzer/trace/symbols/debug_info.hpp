// Source lines and inlined functions, from DWARF.
#pragma once
#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "analyzer/trace/records.hpp"

namespace memtoll {

// libdw's own look-ups need .debug_aranges, which Clang leaves out, and miss functions of local classes, such as
// lambdas. So this keeps indexes of its own, each made when first needed.
class DebugInfo {
 public:
  explicit DebugInfo(Elf* elf);

  bool empty() const { return units_.empty(); }

  // Innermost first. A function's name is empty where only its line is known.
  std::vector<Frame> resolve(std::uint64_t address);

 private:
  struct Span {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    Dwarf_Die die{};
  };
  using Spans = std::vector<Span>;  // By start.

  static void add_spans(Dwarf_Die die, Spans& spans);
  static const Span* find(const Spans& spans, std::uint64_t address);
  const Spans& functions_of(Dwarf_Die unit);
  void index(Dwarf_Die parent, int depth, Spans& functions);
  std::string name_of(Dwarf_Die die, int depth = 0);

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  Spans units_;
  std::map<const void*, Spans> functions_;                // By unit.
  std::unordered_map<const void*, Dwarf_Die> enclosing_;  // The namespace, class or function around another.
};

}  // namespace memtoll
