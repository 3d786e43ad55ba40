// Why a site is not a line of the user's, and how to get one.
#pragma once
#include <string>

#include "analyzer/model/sites/owner.hpp"

namespace memtoll::sites {

// `frame` is the one that was chosen from `stack`. Empty if it needs no excuse.
std::string note_on(const Stack& stack, const Frame& frame, Owner owner, Framework framework);

// For a call with no stack, or with no frame that could serve.
std::string note_on_no_stack(const Trace& trace, StackId stack);

}  // namespace memtoll::sites
