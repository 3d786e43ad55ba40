// Protects the files of the agent's own copy of SQLite from the program that shares the process.
//
// SQLite takes POSIX locks, which a process loses as soon as it closes any descriptor of the file. A program that backs
// up its folder does just that. The next reader then truncates the index of the write-ahead log (WAL), and the writer
// dies of SIGBUS. So the agent takes open file description (OFD) locks instead. To other processes they look the same
// as POSIX locks.
#pragma once

namespace memtoll::agent::sqlite_files {

// Replaces SQLite's system calls. Call it once, before the first database is opened.
void protect();

// False if the program has closed or replaced a descriptor that SQLite has open. SQLite's calls on that one fail.
bool are_intact();

// Call this in a forked child, which would otherwise keep its parent's locks alive after the parent has died.
void close_in_child();

}  // namespace memtoll::agent::sqlite_files
