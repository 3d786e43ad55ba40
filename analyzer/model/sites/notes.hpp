// Notes that say why a site is not a line of the user's code, and how to get one.
#pragma once
#include <string>

#include "analyzer/model/sites/owner.hpp"

namespace memtoll::sites {

// `frame` is the one that was chosen from `stack`. Returns an empty string if the site needs no note.
std::string note_on(const Trace& trace, const Stack& stack, const Frame& frame, Owner owner, Framework framework);

// The note for a call that has no stack, or no frame that could be the site.
std::string note_on_no_stack(const Trace& trace, StackId stack);

}  // namespace memtoll::sites
