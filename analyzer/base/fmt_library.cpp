// Distributions ship {fmt} only as a shared library. A self-contained build compiles it here, once: using it
// header-only everywhere makes each file take four times as long.
#ifndef FMT_SHARED
#define FMT_HEADER_ONLY
#include <fmt/format.h>

[[gnu::used]] static std::string (*const kKeepVformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;
[[gnu::used]] static void (*const kKeepVprint)(std::FILE*, fmt::string_view, fmt::format_args) = &fmt::vprint;
#endif
