// How the recorded command ended.
#pragma once
#include <sys/wait.h>

#include "memtoll/events.hpp"
#include "memtoll/facts.hpp"
#include "memtoll/sqlite.hpp"

namespace memtoll::record {

struct CommandExit {
  Ns start = 0;  // Both times are in nanoseconds since 1970.
  Ns end = 0;
  int status = 0;  // In waitpid's form.

  // Adds the exit status, or else the signal, to a capture's facts.
  void store_in(sqlite::Database& capture) const {
    sqlite::Statement insert = capture.prepare("REPLACE INTO raw_info VALUES (?, ?)");
    WIFSIGNALED(status) ? insert.run(fact::command_signal, WTERMSIG(status))
                        : insert.run(fact::command_status, WEXITSTATUS(status));
  }
};

}  // namespace memtoll::record
