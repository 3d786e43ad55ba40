#pragma once
#include <string>
#include <string_view>

namespace memtoll {

// A rule's page, with each link to an example replaced by that example's code. Where `library` has an example of the
// same name, that one is shown instead. Empty for an unknown rule.
std::string explanation_for(std::string_view rule, std::string_view library);

}  // namespace memtoll
