#include "analyzer/trace/read/memtoll/stacks.hpp"

#include <map>

#include "analyzer/trace/symbols/resolve.hpp"

namespace memtoll::read {
namespace {

struct Module {
  std::string path;
  std::string build_id;
};

struct StoredFrame {
  Language language = Language::native;
  std::uint64_t module = 0;
  std::uint64_t address = 0;
  NameId function = 0;
  NameId file = 0;
  std::uint32_t line = 0;
  std::map<std::int64_t, Frame> symbols;  // By depth of inlining.
};

class Frames {
 public:
  Frames(Tables& tables, const Trace& trace, IdMap<NameId>& strings) : trace_(trace), symbolizer_(trace.facts) {
    tables.scan("raw_module", "id path build_id", [&](Row& row) {
      modules_.set(row.u64(0), {std::string(row.text(1)), std::string(row.text(2))});
      return row.valid();
    });
    tables.scan("raw_frame", "id language module address function file line", [&](Row& row) {
      const std::optional<Language> language = from_word<Language>(row.text(1));
      if (!language) return false;
      frames_.set(row.u64(0),
                  {*language, row.u64(2), row.u64(3), strings.get(row.u64(4)), strings.get(row.u64(5)), row.u32(6)});
      return row.valid();
    });
    tables.scan("raw_symbol", "frame depth function file line", [&](Row& row) {
      StoredFrame* frame = frames_.find(row.u64(0));
      if (frame == nullptr) return false;
      frame->symbols[row.integer(1)] = {
          .function = std::string(row.text(2)), .file = std::string(row.text(3)), .line = row.u32(4)};
      return row.valid();
    });
  }

  // Adds the functions at one frame, the innermost inlined one first. False if there is no such frame.
  bool append(std::uint64_t id, Stack& stack) {
    StoredFrame* stored = frames_.find(id);
    if (stored == nullptr) return false;
    const Module* module = modules_.find(stored->module);
    if (stored->symbols.empty()) name(*stored, module);
    for (const auto& [depth, symbol] : stored->symbols) {
      if (stack.size() == limit::kStackDepth) break;
      Frame& frame = stack.emplace_back(symbol);
      frame.language = stored->language;
      frame.address = stored->address;
      if (module != nullptr) frame.module = module->path;
    }
    return true;
  }

 private:
  void name(StoredFrame& frame, const Module* module) {
    if (frame.language == Language::native && module != nullptr) {
      for (Frame& found : symbolizer_.resolve(module->path, module->build_id, frame.address)) {
        frame.language = found.language;
        frame.symbols.emplace(frame.symbols.size(), std::move(found));
      }
      if (!frame.symbols.empty()) return;
    }
    frame.symbols[0] = {.function = trace_.name(frame.function), .file = trace_.name(frame.file), .line = frame.line};
  }

  const Trace& trace_;
  Symbolizer symbolizer_;
  IdMap<Module> modules_;
  IdMap<StoredFrame> frames_;
};

}  // namespace

IdMap<StackId> read_own_stacks(Tables& tables, Trace& trace, IdMap<NameId>& strings) {
  Frames frames(tables, trace, strings);
  StackBudget budget;
  IdMap<StackId> stacks;
  std::uint64_t id = 0;
  Stack stack;
  const auto close = [&] {
    if (id != 0) stacks.set(id, budget.add(trace, std::move(stack)));
    stack.clear();
  };
  tables.scan("raw_stack", "id frame", [&](Row& row) {  // The table's primary key puts the rows in order.
    if (row.u64(0) != id) close();
    id = row.u64(0);
    return budget.spent() || frames.append(row.u64(1), stack);
  });
  close();
  tables.scan("raw_code", "pc frame", [&](Row& row) {
    Stack code;
    if (budget.spent()) return true;
    if (!frames.append(row.u64(1), code)) return false;
    trace.code[row.u64(0)] = budget.add(trace, std::move(code));
    return true;
  });
  return stacks;
}

}  // namespace memtoll::read
