#include <variant>

#include "stacks/process.hpp"
#include "stacks/stacks.hpp"

namespace memtoll::stacks {

Writer::Writer(sqlite::Database& database, agent::Strings& strings, Ns timeout)
    : strings_(strings),
      timeout_(timeout),
      module_(database.prepare("INSERT INTO raw_module VALUES (?, ?, nullif(?, ''))")),
      frame_(database.prepare("INSERT INTO raw_frame VALUES (?, ?, ?, ?, ?, ?, ?)")),
      stack_(database.prepare("INSERT INTO raw_stack VALUES (?, ?, ?)")),
      code_(database.prepare("INSERT OR IGNORE INTO raw_code VALUES (?, ?)")),
      symbol_(database.prepare("INSERT OR IGNORE INTO raw_symbol VALUES (?, ?, nullif(?, ''), ?, nullif(?, 0))")),
      language_(database.prepare("UPDATE raw_frame SET language = ? WHERE id = ?")) {}

void Writer::write() {
  // Refresh here, because a thread that sees only cached stacks would never notice that a library was unloaded.
  process().modules.refresh(timeout_);
  Catalog& catalog = process().catalog;
  const Catalog::NewEntries added = catalog.take_new_entries();
  for (const auto& [id, module] : added.modules) module_.run(id, module.path, module.build_id);
  for (const auto& [id, frame] : added.frames) {
    if (const auto* native = std::get_if<NativeFrame>(&frame)) {
      frame_.run(id, word(Language::native), native->module, native->address, 0, 0, std::nullopt);
      if (native->module == 0) process().julia.ask(id, native->address);
    } else {
      const auto& [function, file, line] = std::get<PythonLine>(frame);
      frame_.run(id, word(Language::python), 0, std::nullopt, strings_.id(function), strings_.id(file), line);
    }
  }
  for (const auto& [id, chains] : added.stacks) {
    int depth = 0;
    for (const std::uint32_t chain : {chains.first, chains.second}) {
      for (const std::uint32_t frame : catalog.frames_of(chain)) stack_.run(id, depth++, frame);
    }
  }
  write_julia_names();
}

// The wait is longer than that for the loader, because the last write has no second chance.
void Writer::write_julia_names() {
  for (const auto& [id, lines] : process().julia.take_answers(kSecond)) {
    language_.run(word(Language::julia), id);
    int depth = 0;
    for (const auto& [function, file, line] : lines) symbol_.run(id, depth++, function, file, line);
  }
}

void Writer::add_code(std::uint64_t pc) {
  if (pc == 0 || stored_code_.contains(pc)) return;
  const bool is_fresh = process().modules.refresh(timeout_);
  const std::shared_ptr<ModuleMap> modules = process().modules.latest();
  // The address may be in a newly loaded library, so leave it for its next fault.
  if (!is_fresh && modules->find(pc) == nullptr) return;
  const std::uint32_t frame = process().catalog.native_frame(*modules, pc);
  if (frame == 0) return;
  code_.run(pc, frame);
  stored_code_.insert(pc);
}

std::uint64_t Writer::lost() { return process().calls_without_stack.load(std::memory_order_relaxed); }

std::string Writer::detail() {
  const std::string &python = process().python.unreadable_reason(), &julia = process().julia.unreadable_reason();
  return python + (python.empty() || julia.empty() ? "" : " ") + julia;
}

}  // namespace memtoll::stacks
