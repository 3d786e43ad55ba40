#include "stacks/julia.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "stacks/global_symbol.hpp"

namespace memtoll::stacks {
namespace {

// jl_getFunctionInfo is exported, but internal. Before you add a version, compare jl_frame_t with FunctionInfo, check
// that the function still calls nothing of Julia's runtime but its profile lock, and run the tests on it.
constexpr std::array<std::string_view, 3> kJuliaVersions{"1.10.", "1.11.", "1.12."};

// `version` is text such as "1.12.5" or "1.12.0-DEV.100". Internals can change until the release.
bool is_supported(std::string_view version) {
  return version.find('-') == std::string_view::npos &&
         std::ranges::any_of(kJuliaVersions, [&](std::string_view known) { return version.starts_with(known); });
}

std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

// The layout of Julia's jl_frame_t. The caller frees both strings, and the array.
struct Julia::FunctionInfo {
  char* function;
  char* file;
  int line;
  void* method;  // An object of Julia's heap, which only a thread of Julia may touch.
  int from_c;
  int inlined;
};

Julia::Julia() {
  const char* (*describe_version)() = nullptr;
  present_ = find_global(describe_version, "jl_ver_string");
  if (present_) {
    const std::string version = describe_version();
    if (!is_supported(version)) {
      unreadable_reason_ = "Julia's frames are named in its releases 1.10 to 1.12, and this is " + version + ".";
    } else if (!find_global(function_info_, "jl_getFunctionInfo")) {
      unreadable_reason_ = "Julia's frames cannot be named, for this build of " + version + " lacks the means.";
    }
  }
  dlerror();  // Clear the error, so that the program's own dlerror() does not report it.
}

void Julia::ask(std::uint32_t frame, std::uintptr_t pc) {
  if (function_info_ == nullptr) return;
  const std::lock_guard lock(mutex_);
  questions_.push_back({frame, pc});
}

std::vector<JuliaFrame> Julia::take_answers(Ns timeout) {
  std::unique_lock lock(mutex_);
  if (!started_ && !questions_.empty()) started_ = thread_.start("memtoll-julia", [this] { serve(); });
  if (!started_) return {};
  const auto deadline = busy_since_.value_or(std::chrono::steady_clock::now()) + std::chrono::nanoseconds(timeout);
  writer_waits_ = true;
  if (!questions_.empty()) asked_.notify_one();
  answered_.wait_until(lock, deadline, [&] { return questions_.empty(); });
  writer_waits_ = false;
  return std::exchange(answers_, {});
}

// Julia does not know this thread, so its garbage collector never waits for it, and its signals never go to it. The
// look-up makes no Julia object and has no safepoint. But it takes a lock that Julia's compiler and profiler take too,
// and the loader's lock for code that is not Julia's. So neither the program's threads nor the writer may make it.
void Julia::serve() {
  for (std::unique_lock lock(mutex_);;) {
    asked_.wait(lock, [&] { return writer_waits_ && !questions_.empty(); });
    const Question question = questions_.front();
    busy_since_ = std::chrono::steady_clock::now();
    lock.unlock();
    JuliaFrame answer{question.frame, look_up(question.pc)};
    lock.lock();
    busy_since_.reset();
    answers_.push_back(std::move(answer));
    questions_.pop_front();
    if (questions_.empty()) answered_.notify_one();
  }
}

std::vector<JuliaLine> Julia::look_up(std::uintptr_t pc) const {
  FunctionInfo* found = nullptr;
  const int count = function_info_(&found, pc, /*skip_c=*/1, /*no_inline=*/0);
  std::vector<JuliaLine> lines;
  for (const FunctionInfo& info : std::span(found, found != nullptr ? std::max(count, 0) : 0)) {
    std::string_view file = text_or_empty(info.file);
    if (file.starts_with("./")) file.remove_prefix(2);
    if (!file.empty()) {
      lines.push_back({std::string(text_or_empty(info.function)), std::string(file), std::max(info.line, 0)});
    }
    std::free(info.function);
    std::free(info.file);
  }
  std::free(found);
  return lines;
}

}  // namespace memtoll::stacks
