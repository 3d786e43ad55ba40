// Collects facts about this process and its machine from the kernel.
#pragma once
#include <optional>

#include "memtoll/events.hpp"
#include "store/metadata.hpp"

namespace memtoll::agent {

// How long ago the process began, to a hundredth of a second.
std::optional<Ns> process_age();

// Notes the facts that never change. Do not call this on the agent's threads: it reads the environment, which the
// program's setenv could free at the same time.
void note_process_facts(Metadata& metadata, Ns origin);

// Notes the facts that change as the process runs: the time last seen, and the page fault counts.
void note_progress(Metadata& metadata, Ns origin);

}  // namespace memtoll::agent
