// Decodes the tables that map CPython's instructions to source lines. PyCode_Addr2Line does the same, but it needs a
// live code object, and the sampler has only a copy of a table that may be torn.
#pragma once
#include <cstdint>
#include <span>

namespace memtoll::stacks {

// The line of the instruction at a byte offset in CPython 3.`minor`, or 0 if it has none. Any bytes are safe.
int line_at(int minor, std::span<const std::uint8_t> table, int first_line, int offset);

}  // namespace memtoll::stacks
