// A table as a queue, in WAL mode. Senders sync each commit. Workers do not, because shmq too
// answers a receive and an ack before they are on disk.

#include <sqlite3.h>

#include <chrono>
#include <deque>
#include <thread>

#include "peers/peer.hpp"

namespace shmq::bench {
namespace {

/// SQLite cannot wake another process, so a wait for the lock or for a message polls.
void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

class Database {
 public:
  Database(const std::filesystem::path& path, const std::string& synchronous) {
    sqlite3* opened = nullptr;
    const int result =
        sqlite3_open_v2(path.c_str(), &opened,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(opened);
    check(result);
    const auto retry = [](void* /*context*/, int /*tries*/) {
      pause_briefly();
      return 1;
    };
    sqlite3_busy_handler(opened, retry, nullptr);
    int keep = 1;
    sqlite3_file_control(opened, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
    execute("PRAGMA journal_mode=WAL; PRAGMA secure_delete=OFF; PRAGMA synchronous=" + synchronous);
  }

  void execute(const std::string& sql) {
    check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  Statement prepare(const char* sql) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr));
    return {statement, sqlite3_finalize};
  }

  /// Returns true for a row. After the last, the statement is ready to run again.
  bool step(const Statement& statement) {
    if (sqlite3_step(statement.get()) == SQLITE_ROW) return true;
    check(sqlite3_reset(statement.get()));
    return false;
  }

 private:
  void check(int result) const {
    if (result != SQLITE_OK) throw std::runtime_error(sqlite3_errmsg(handle_.get()));
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
};

class Inserter : public Sender {
 public:
  Inserter(const Setup& setup, const std::filesystem::path& path)
      : Sender(setup), database_(path, "FULL") {}

  void send(std::size_t count) override {
    database_.step(begin_);
    for (std::size_t i = 0; i < count; ++i) {
      sqlite3_bind_blob64(insert_.get(), 1, body(i).data(), body(i).size(), SQLITE_STATIC);
      database_.step(insert_);
    }
    database_.step(commit_);
  }

 private:
  Database database_;
  Statement begin_ = database_.prepare("BEGIN IMMEDIATE");
  Statement insert_ = database_.prepare("INSERT INTO jobs (body) VALUES (?)");
  Statement commit_ = database_.prepare("COMMIT");
};

class Worker : public Receiver {
 public:
  Worker(const std::filesystem::path& path, std::size_t prefetch) : database_(path, "NORMAL") {
    sqlite3_bind_int64(claim_.get(), 1, static_cast<sqlite3_int64>(prefetch));
  }

  std::string_view receive() override {
    while (claimed_.empty()) {
      delete_and_claim();
      if (claimed_.empty()) await_job();
    }
    return claimed_.front().body;
  }

  void ack() override {
    acked_.push_back(claimed_.front().id);
    claimed_.pop_front();
  }

 private:
  struct Job {
    sqlite3_int64 id;
    std::string body;
  };

  void delete_and_claim() {
    database_.step(begin_);
    for (const sqlite3_int64 id : acked_) {
      sqlite3_bind_int64(delete_.get(), 1, id);
      database_.step(delete_);
    }
    acked_.clear();
    while (database_.step(claim_)) {
      const auto* body = static_cast<const char*>(sqlite3_column_blob(claim_.get(), 1));
      claimed_.push_back({sqlite3_column_int64(claim_.get(), 0),
                          std::string(body, sqlite3_column_bytes(claim_.get(), 1))});
    }
    database_.step(commit_);
  }

  /// Only reads, so that it keeps no sender from the lock.
  void await_job() {
    while (!database_.step(peek_)) pause_briefly();
    sqlite3_reset(peek_.get());
  }

  Database database_;
  Statement begin_ = database_.prepare("BEGIN IMMEDIATE");
  Statement delete_ = database_.prepare("DELETE FROM jobs WHERE id = ?");
  Statement peek_ = database_.prepare("SELECT 1 FROM jobs WHERE hidden_until < unixepoch()");
  Statement claim_ = database_.prepare(
      "UPDATE jobs SET hidden_until = unixepoch() + 30 WHERE id IN "
      "(SELECT id FROM jobs WHERE hidden_until < unixepoch() ORDER BY id LIMIT ?) "
      "RETURNING id, body");
  Statement commit_ = database_.prepare("COMMIT");
  std::deque<Job> claimed_;
  std::vector<sqlite3_int64> acked_;
};

class Sqlite : public Peer {
 public:
  /// Grows the WAL to its working size, so that commits overwrite it as in a long-running queue.
  explicit Sqlite(const Setup& setup) : Peer(setup) {
    Database(path(), "FULL")
        .execute(
            "CREATE TABLE jobs (id INTEGER PRIMARY KEY, hidden_until INTEGER DEFAULT 0, body BLOB);"
            "INSERT INTO jobs (body) VALUES (zeroblob(5000000)); DELETE FROM jobs");
  }

  std::unique_ptr<Sender> sender() override { return std::make_unique<Inserter>(setup(), path()); }
  std::unique_ptr<Receiver> receiver(std::size_t /*index*/, std::size_t prefetch) override {
    return std::make_unique<Worker>(path(), prefetch);
  }

 private:
  [[nodiscard]] std::filesystem::path path() const { return scratch() / "queue.db"; }
};

const bool sqlite_added = add_peer<Sqlite>("sqlite");

}  // namespace
}  // namespace shmq::bench
