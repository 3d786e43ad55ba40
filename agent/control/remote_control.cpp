#include "control/remote_control.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "memtoll/machine.hpp"
#include "memtoll/settings.hpp"
#include "process/clock.hpp"
#include "process/facts.hpp"
#include "store/output_folder.hpp"

namespace memtoll::agent {
namespace {

constexpr Ns kPeriod = 200 * kMillisecond;
constexpr std::size_t kLongestRequest = 64;
constexpr auto kUntil = recording_switch::Until::cupti_is_free;

// A request written before this process began was meant for an earlier run, unless only this run uses the folder.
bool is_for_this_run(const std::string& folder, Ns time) {
  return time >= read_clock(CLOCK_REALTIME) - process_age().value_or(kSecond) ||
         access((folder + std::string(control_file::kRunMark)).c_str(), F_OK) == 0;
}

}  // namespace

RemoteControl::RemoteControl(const std::string& capture_path, bool is_local)
    : folder_(capture_path.substr(0, capture_path.rfind('/') + 1)),
      capture_(capture_path.substr(folder_.size())),
      is_local_(is_local) {}

void RemoteControl::poll() {
  if (read_clock(CLOCK_MONOTONIC) >= next_read_) read_request();
  if (!pending_ || !recording_switch::is_applied(*pending_, kUntil)) return;
  // A later change, such as the end of a short --duration, does not make the request a failure.
  answer(recording_switch::is_recording() == pending_->on || recording_switch::position().serial != pending_->serial);
  pending_.reset();
}

// Opening a file briefly takes a low descriptor number, which the program could close and reuse. So the request file is
// opened only when it has changed. On a network file system it is always opened, because stat may answer from a cache.
bool RemoteControl::may_have_changed(const std::string& path) {
  if (!is_local_) return true;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  const std::pair<ino_t, Ns> version{status.st_ino, status.st_ctim.tv_sec * kSecond + status.st_ctim.tv_nsec};
  return std::exchange(version_, version) != version;
}

void RemoteControl::read_request() {
  const bool first = next_read_ == 0;
  next_read_ = read_clock(CLOCK_MONOTONIC) + kPeriod;
  const std::string path = folder_ + std::string(control_file::kRequest);
  if (!may_have_changed(path)) return;
  const std::string request = machine::read_text(path, kLongestRequest);
  if (request.empty()) version_ = {};  // The read may have failed, so the next poll tries again.
  const std::size_t space = request.find(' ');
  if (request == request_ || space == std::string::npos) return;
  request_ = request;
  const std::string verb = request.substr(0, space);
  const auto time = machine::leading_number(request.substr(space + 1));
  if (!time || (verb != control_file::kStart && verb != control_file::kStop)) return;
  if (first && !is_for_this_run(folder_, *time)) return;
  request_time_ = *time;
  pending_ = recording_switch::request(verb == control_file::kStart, kUntil);
}

void RemoteControl::answer(bool done) const {
  const std::string path = folder_ + std::string(control_file::kAnswer) + std::to_string(request_time_) +
                           std::string(done ? control_file::kDone : control_file::kFailed) + capture_;
  create_empty_file(path);
}

}  // namespace memtoll::agent
