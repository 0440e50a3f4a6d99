#include "emailed_orders.hpp"

#include <chrono>
#include <stdexcept>
#include <thread>

namespace shop {

using namespace std::chrono_literals;

EmailedOrders::EmailedOrders(const std::string& path) {
  sqlite3* database = nullptr;
  const int result = sqlite3_open(path.c_str(), &database);
  database_.reset(database);
  if (result != SQLITE_OK) throw std::runtime_error(path + ": " + sqlite3_errstr(result));
  execute("PRAGMA journal_mode = WAL");
  // A power cut may lose the latest rows, which the idempotency key makes up for.
  execute("PRAGMA synchronous = NORMAL");
  execute("CREATE TABLE IF NOT EXISTS emailed (name TEXT PRIMARY KEY)");
}

bool EmailedOrders::contains(std::string_view order) {
  return execute("SELECT 1 FROM emailed WHERE name = ?", order);
}

void EmailedOrders::add(std::string_view order) {
  execute("INSERT OR IGNORE INTO emailed VALUES (?)", order);
}

bool EmailedOrders::execute(const char* sql, std::string_view order) {
  const std::lock_guard lock(mutex_);
  // Not sqlite3_busy_timeout, which does not cover two workers that both switch to WAL.
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (true) {
    sqlite3_stmt* statement = nullptr;
    int result = sqlite3_prepare_v2(database_.get(), sql, -1, &statement, nullptr);
    if (result == SQLITE_OK) {
      sqlite3_bind_text64(statement, 1, order.data(), order.size(), nullptr, SQLITE_UTF8);
      result = sqlite3_step(statement);
    }
    sqlite3_finalize(statement);
    if (result == SQLITE_ROW || result == SQLITE_DONE) return result == SQLITE_ROW;
    if (result != SQLITE_BUSY || std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(std::string(sql) + ": " + sqlite3_errstr(result));
    }
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace shop
