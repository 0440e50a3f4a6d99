#pragma once

#include <sqlite3.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace shop {

/// The orders that have had their email, in a SQLite file that all workers share. Thread-safe.
class EmailedOrders {
 public:
  explicit EmailedOrders(const std::string& path);

  bool contains(std::string_view order);
  void add(std::string_view order);

 private:
  /// Runs one statement, with `order` as its parameter. Returns whether it gave a row.
  bool execute(const char* sql, std::string_view order = {});

  std::mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close};
};

}  // namespace shop
