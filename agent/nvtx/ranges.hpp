// Implements NVTX's ranges, marks and thread names, after their arguments have been converted to plain text. All of it
// runs on the program's threads.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace memtoll::nvtx {

using Domain = const std::string*;  // Null means the default domain.

// Returns a permanent copy of the text, the same one for equal texts. Its address serves as the handle of a domain or
// of a registered string.
const std::string* intern(std::string_view text);

void mark(Domain domain, std::string_view name);
std::uint64_t start(Domain domain, std::string_view name);
void end(std::uint64_t range);

// Both return the range's zero-based depth among the open ranges of its thread and domain. `pop` returns a negative
// number if no range is open.
int push(Domain domain, std::string_view name);
int pop(Domain domain);

void name_thread(std::uint32_t thread, std::string_view name);

}  // namespace memtoll::nvtx
