#include "os/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/system_call.hpp"

namespace shmq::os {
namespace {

off_t to_off(std::uint64_t position) { return static_cast<off_t>(position); }

struct flock describe_lock(short type, std::uint64_t byte, std::uint64_t count) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = to_off(byte);
  lock.l_len = to_off(count);
  return lock;
}

}  // namespace

FileStatus status_of(int fd, std::string_view name) {
  struct statx found {};
  checked("examine", name,
          [&] { return ::statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &found); });
  return {{makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino,
           found.stx_btime.tv_sec * 1'000'000'000 + found.stx_btime.tv_nsec},
          {found.stx_uid, found.stx_gid, found.stx_mode & 07777U},
          found.stx_size,
          found.stx_nlink == 0};
}

File File::anonymous() {
  Descriptor descriptor([] { return ::memfd_create("shmq", MFD_CLOEXEC); });
  if (!descriptor) throw_errno("create", "memfd");
  return {std::move(descriptor), "memfd"};
}

FileStatus File::status() const { return status_of(fd(), name_); }

std::size_t File::read(std::uint64_t position, std::span<char> into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const auto count = checked("read", name_, [&] {
      return ::pread(fd(), into.data() + done, into.size() - done, to_off(position + done));
    });
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

void File::write(std::uint64_t position, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    done += static_cast<std::size_t>(checked("write", name_, [&] {
      return ::pwrite(fd(), bytes.data() + done, bytes.size() - done, to_off(position + done));
    }));
  }
}

void File::sync() const {
  checked("sync", name_, [&] { return ::fdatasync(fd()); });
}

void File::allocate(std::uint64_t position, std::uint64_t size) const {
  checked("make room in", name_, [&] {
    errno = ::posix_fallocate(fd(), to_off(position), to_off(size));
    return errno == 0 ? 0 : -1;
  });
}

void File::deallocate(std::uint64_t position, std::uint64_t size) const {
  ::fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, to_off(position), to_off(size));
}

void File::truncate(std::uint64_t size) const {
  checked("truncate", name_, [&] { return ::ftruncate(fd(), to_off(size)); });
}

void File::set_ownership(const Ownership& ownership) const {
  if (::fchown(fd(), ownership.user, ownership.group) != 0) {
    std::ignore = ::fchown(fd(), static_cast<uid_t>(-1), ownership.group);
  }
  checked("set the mode of", name_, [&] { return ::fchmod(fd(), ownership.mode); });
}

std::size_t File::bypass_cache() const {
  struct statx found {};
  if (::statx(fd(), "", AT_EMPTY_PATH, STATX_DIOALIGN, &found) != 0) return 0;
  const std::size_t block = found.stx_dio_offset_align;
  if (block == 0 || block > 4096 || found.stx_dio_mem_align > 4096) return 0;
  return ::fcntl(fd(), F_SETFL, O_DIRECT) == 0 ? block : 0;
}

bool File::try_lock(std::uint64_t byte, Lock lock) const {
  const short held = lock == Lock::shared ? F_RDLCK : F_WRLCK;
  struct flock request = describe_lock(lock == Lock::none ? short{F_UNLCK} : held, byte, 1);
  if (TEMP_FAILURE_RETRY(::fcntl(fd(), F_OFD_SETLK, &request)) == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  throw_errno("lock", name_);
}

bool File::is_locked(std::uint64_t byte, std::uint64_t count) const {
  struct flock request = describe_lock(F_WRLCK, byte, count);
  checked("test a lock on", name_, [&] { return ::fcntl(fd(), F_OFD_GETLK, &request); });
  return request.l_type != F_UNLCK;
}

}  // namespace shmq::os
