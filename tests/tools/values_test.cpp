#include "common/values.hpp"

#include <gtest/gtest.h>

#include <random>

#include "common/text.hpp"
#include "shmq/start.hpp"

namespace shmq::tools {
namespace {

using namespace std::literals;

TEST(Values, DurationsAreReadAsPeopleTypeThem) {
  for (const char* text :
       {"90s", "90S", " 90 s\r\n", "1.5m", "1m30s", "1 min 30 seconds", "90000ms", "090s"}) {
    EXPECT_EQ(parse_duration(text), 90s) << text;
  }
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_EQ(parse_duration("0"), 0s);
  EXPECT_EQ(parse_duration("Forever"), forever);
}

TEST(Values, UnclearDurationsAreRefused) {
  for (const char* text : {"", " ", "30", "s", "-1s", "1,5s", "1.2.3s", "1e3s", "1m30", "1m\n30s",
                           "1 month", "nans", "999999999d"}) {
    EXPECT_THROW(parse_duration(text), std::invalid_argument) << text;
  }
}

TEST(Values, SizesTellPowersOfTwoFromPowersOfTen) {
  for (const char* text : {"65536", "64KiB", "64 kib", "64Ki", "65536 bytes", "65.536kB\n"}) {
    EXPECT_EQ(parse_size(text), 65'536U) << text;
  }
  EXPECT_EQ(parse_size("1MB"), 1'000'000U);
  EXPECT_EQ(parse_size("unlimited"), unlimited);
  for (const char* text : {"", "1M", "1.000", "1,000", "-1", "1MB 2", "MB", "99999999999TB"}) {
    EXPECT_THROW(parse_size(text), std::invalid_argument) << text;
  }
}

TEST(Values, CountsAreDecimalAndDoNotWrap) {
  EXPECT_EQ(parse_count("010"), 10U);
  for (const char* text : {"", "-1", "0x10", "1.5", "18446744073709551616"}) {
    EXPECT_THROW(parse_count(text), std::invalid_argument) << text;
  }
  EXPECT_THROW(parse_limit("0"), std::invalid_argument);
}

TEST(Values, WhatIsPrintedReadsBackWithinItsRounding) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::uint64_t amount = (random() >> (2 + random() % 50)) + 1000;
    const auto exact = static_cast<double>(amount);
    EXPECT_NEAR(static_cast<double>(parse_size(format_size(amount))), exact, exact * 0.05);
    const Duration duration = std::chrono::nanoseconds(amount);
    EXPECT_NEAR(static_cast<double>(parse_duration(format_duration(duration)).count()), exact,
                exact * 0.05);
  }
}

TEST(Values, StartsAreWordsOffsetsOrTimes) {
  EXPECT_EQ(parse_start("Newest").kind(), Start::Kind::newest);
  EXPECT_EQ(parse_start("17").offset(), 17U);
  for (const char* text : {"2030-01-31T12:00:00Z", "2030-01-31 12:00 UTC",
                           "2030-01-31t13:30:00+01:30", "2030-01-31 07:00:00 -0500"}) {
    EXPECT_EQ(format_time(parse_start(text).time()), "2030-01-31T12:00:00.000000000Z") << text;
  }
  const TimePoint before = TimePoint::clock::now();
  EXPECT_EQ(parse_start(format_time(before)).time(), before);
  const TimePoint past = parse_start("10m ago").time();
  EXPECT_GE(past, before - 10min);
  EXPECT_LE(past, TimePoint::clock::now() - 10min);
  for (const char* text :
       {"", "10m", "01/02/2030", "30-01-31", "2030-02-30", "9999-01-01", "2030-01-31 1:00 pm"}) {
    EXPECT_THROW(parse_start(text), std::invalid_argument) << text;
  }
}

TEST(Text, ControlCharactersAndBrokenUtf8AreEscaped) {
  EXPECT_EQ(quote("é\"\\\033[2J\0\xff"sv), R"("é\"\\\x1b[2J\x00\xff")");
  EXPECT_EQ(printable("\"a\\\"\n\u009b"), R"("a\"\n\x9b)");
}

TEST(Text, AnyBytesBecomePrintableUtf8) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string bytes(random() % 9, '\0');
    for (char& c : bytes) c = static_cast<char>(random());
    const std::string text = printable(bytes);
    ASSERT_TRUE(is_utf8(text)) << base64(bytes);
    for (const char c : text) ASSERT_FALSE((c & 0xE0) == 0 || c == '\x7f') << base64(bytes);
  }
}

TEST(Text, Base64IsPadded) {
  EXPECT_EQ(base64(""), "");
  EXPECT_EQ(base64("\xff"), "/w==");
  EXPECT_EQ(base64("fo"), "Zm8=");
  EXPECT_EQ(base64("foo"), "Zm9v");
}

}  // namespace
}  // namespace shmq::tools
