#include "analyzer/findings/site.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzer/base/function_names.hpp"
#include "analyzer/base/text.hpp"

namespace memtoll {

std::string describe(const Site& site) {
  if (!site.file.empty()) return fmt::format("{}:{}", base_name(site.file), site.line);
  if (is_named_by_operation(site)) return site.via;
  if (!site.function.empty()) return site.function;
  return site.module.empty() ? "an unknown place" : std::string(base_name(site.module));
}

std::string describe(const LibraryLine& library) {
  std::string path = "-packages/" + library.file;  // A PyTorch trace's paths start at the package.
  std::ranges::replace(path, '\\', '/');
  const std::size_t at = path.rfind("-packages/" + library.package);
  if (at == std::string::npos) return fmt::format("{} {}:{}", library.package, base_name(path), library.line);
  return fmt::format("{}:{}", path.substr(path.find('/', at) + 1), library.line);
}

std::string describe_both_lines(const Site& site) {
  return site.library ? fmt::format("{} ({})", describe(site), describe(*site.library)) : describe(site);
}

bool is_named_by_operation(const Site& site) {
  return site.file.empty() && !site.via.empty() && contains(site.function, site.via) &&
         starts_with_any(site.function, {"torch::", "at::", "aten::", "autograd::"});
}

}  // namespace memtoll
