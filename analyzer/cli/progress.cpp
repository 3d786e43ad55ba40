#include "analyzer/cli/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <utility>

#include "analyzer/base/text.hpp"
#include "analyzer/trace/read/progress.hpp"

namespace memtoll::cli {
namespace {

constexpr std::chrono::milliseconds kDelay{500};
constexpr std::chrono::milliseconds kPeriod{200};

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && *terminal != '\0' && std::string_view(terminal) != "dumb";
}

// A job in the background would draw over the user's prompt.
bool in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

// Cuts the text to the terminal's width, since a wrapped line could not be redrawn. Counting bytes is safe, because no
// character takes more columns than bytes.
std::string fitted(std::string text) {
  constexpr std::size_t kUsualColumns = 80;
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  std::size_t end = std::min(text.size(), (known ? size.ws_col : kUsualColumns) - 1);
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80) --end;
  return text.erase(end);
}

void draw(const std::string& text) { std::fputs(("\r" + text + "\x1b[K").c_str(), stderr); }

}  // namespace

Progress::Progress(std::size_t files) : files_(files) {
  try {
    if (can_redraw()) thread_ = std::thread(&Progress::tick, this);
  } catch (const std::system_error&) {
    // If no thread can be started, the work goes on without a progress line.
  }
}

Progress::~Progress() {
  if (!thread_.joinable()) return;
  hide();
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  ending_.notify_one();
  thread_.join();
}

void Progress::read(const std::filesystem::path& file, const TraceSink& sink) {
  if (!thread_.joinable()) return read_capture(file, sink);
  {
    const std::lock_guard lock(mutex_);
    file_ = printable(file.filename().string());
    ++begun_;
  }
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(file, error);
  read::bytes_read = 0;
  show("reading", &read::bytes_read, error ? 0 : size);
  try {
    read_capture(file, [&](Trace&& trace) {
      show("analyzing " + counted(trace.calls.size() + trace.ops.size() + trace.um.size(), "record"));
      sink(std::move(trace));
    });
  } catch (...) {
    hide();
    throw;
  }
}

void Progress::show(std::string activity, const std::atomic<std::uint64_t>* done, std::uint64_t total) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
  done_ = done;
  total_ = total;
}

void Progress::hide() {
  const std::lock_guard lock(mutex_);
  activity_.clear();
  if (std::exchange(drawn_, false) && !in_background()) draw("");
}

std::string Progress::line(std::int64_t seconds) const {
  std::string text = fmt::format("memtoll: {} s, ", seconds);
  if (files_ > 1) text += fmt::format("file {} of {}, ", format_count(begun_), format_count(files_));
  text += activity_;
  if (total_ > 0) text += fmt::format(" {}%", std::min<std::uint64_t>(99, 100 * done_->load() / total_));
  return file_.empty() ? text : text + " of " + file_;
}

void Progress::tick() {
  const auto began = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  for (auto wait = kDelay; !ending_.wait_for(lock, wait, [&] { return ended_; }); wait = kPeriod) {
    if (activity_.empty() || in_background()) continue;
    draw(fitted(line((std::chrono::steady_clock::now() - began) / std::chrono::seconds(1))));
    drawn_ = true;
  }
}

}  // namespace memtoll::cli
