#include "store/capture_file.hpp"

#include <fcntl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "memtoll/schema.hpp"
#include "store/output_folder.hpp"
#include "store/sqlite_files.hpp"

namespace memtoll::agent {
namespace {

constexpr off_t kReservedBytes = 256 << 10;
constexpr int kBusyTimeoutMs = 2000;

[[noreturn]] void fail() { throw std::system_error(errno, std::generic_category()); }

void remove_database(const std::string& path) {
  for (const char* suffix : {"", "-wal", "-shm"}) unlink((path + suffix).c_str());
}

// The index of SQLite's write-ahead log (WAL) is a shared mapping, which is not coherent between the machines of a
// network file system.
bool is_network_file_system(int file) {
  constexpr std::array<std::uint32_t, 11> kTypes{
      0x6969,     /* NFS */ 0x0BD00BD0,  /* Lustre */ 0x47504653, /* GPFS */ 0xFF534D42,   /* CIFS */
      0xFE534D42, /* SMB2 */ 0x00C36400, /* Ceph */ 0x19830326,   /* BeeGFS */ 0x65735546, /* FUSE */
      0x01021997, /* 9P */ 0xAAD7AAEA,   /* PanFS */ 0x18031977,                           /* Weka */
  };
  struct statfs info {};
  return fstatfs(file, &info) == 0 && std::ranges::count(kTypes, static_cast<std::uint32_t>(info.f_type)) > 0;
}

// Unlocks explicitly, because a child forked at this moment would otherwise keep the lock.
bool can_lock(int file, int command) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  if (fcntl(file, command, &lock) != 0) return false;
  lock.l_type = F_UNLCK;
  return fcntl(file, command, &lock) == 0;
}

}  // namespace

CaptureFile::CaptureFile(const std::string& folder, Metadata& metadata) {
  sqlite_files::protect();
  if (!make_folders(folder)) fail();
  const std::string name = unique_name() + std::string(kCaptureExtension);
  const std::string draft = folder + "/." + name + ".new";
  path_ = folder + "/" + name;

  try {
    create(draft);
    open(draft);
    database().execute("PRAGMA journal_mode = MEMORY");
    create_schema(database());
    database().execute("BEGIN");
    metadata.write(database());
    database().execute("COMMIT; PRAGMA journal_mode = WAL");
    database_.reset();
    if (rename(draft.c_str(), path_.c_str()) != 0) fail();
    open(path_);
  } catch (...) {
    discard();
    remove_database(draft);
    throw;
  }
  reserve_space(draft);
}

CaptureFile::~CaptureFile() { release_reserve(); }

// SQLite may map the WAL index only if open file description (OFD) locks work, because the program cannot release those
// by accident.
void CaptureFile::create(const std::string& path) {
  Descriptor file;
  if (!file.open(path.c_str(), O_RDWR | O_CREAT | O_EXCL, 0666)) fail();
  const bool has_ofd_locks = can_lock(file.checked(), F_OFD_SETLK);
  has_locks_ = has_ofd_locks || can_lock(file.checked(), F_SETLK);
  has_shared_memory_ = has_ofd_locks && !is_network_file_system(file.checked());
  file.close();
  if (Descriptor::any_was_closed()) throw std::system_error(EBADF, std::generic_category());
}

// The old connection may have lost its locks, so it must not checkpoint the WAL as it closes.
void CaptureFile::reopen() {
  if (database_) sqlite3_db_config(database_->get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  database_.reset();
  open(path_);
}

bool CaptureFile::is_intact() const { return database_ && sqlite_files::are_intact(); }

void CaptureFile::discard() {
  database_.reset();
  remove_database(path_);
}

// Syncing is off. A killed process still leaves a valid file, and only a crash of the machine can corrupt it.
void CaptureFile::open(const std::string& path) {
  database_.emplace(path, SQLITE_OPEN_READWRITE, has_locks_ ? nullptr : "unix-none");
  sqlite3_busy_timeout(database().get(), kBusyTimeoutMs);
  if (!has_shared_memory_) database().execute("PRAGMA locking_mode = EXCLUSIVE");
  database().execute("PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216");
}

// The file that reserves the space is unlinked at once, so a killed process leaves nothing behind. Network file systems
// get no reserve, because NFS would keep the unlinked file under a temporary name.
void CaptureFile::reserve_space(const std::string& path) {
  if (!has_shared_memory_) return;
  const bool opened = reserve_.open(path.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600);
  unlink(path.c_str());
  if (opened && posix_fallocate(reserve_.checked(), 0, kReservedBytes) != 0) release_reserve();
}

void CaptureFile::release_reserve() {
  // A forked child may hold the file open too, and closing alone would then free nothing.
  [[maybe_unused]] const int ignored = ftruncate(reserve_.checked(), 0);
  reserve_.close();
}

// This fails while a reader has the capture open. The WAL then stays beside the file, and the capture is still valid.
void CaptureFile::leave_wal_mode() noexcept {
  if (!is_intact()) return;
  sqlite3_busy_timeout(database().get(), kBusyTimeoutMs / 20);
  sqlite3_exec(database().get(), "PRAGMA journal_mode = DELETE", nullptr, nullptr, nullptr);
}

}  // namespace memtoll::agent
