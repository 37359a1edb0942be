#include "server/proposals/trace/json_scan.h"

#include <algorithm>
#include <array>

namespace headrace::server {
namespace {

// Of the quote that closes the string which opens at `at`.
size_t FindClosingQuote(std::string_view text, size_t at) {
  for (++at; at < text.size(); ++at) {
    if (text[at] == '"') return at;
    if (text[at] == '\\') ++at;
  }
  return kNotFound;
}

bool StartsWithEventKey(std::string_view text) {
  static constexpr std::array<std::string_view, 10> kKeys = {
      R"("ph")", R"("name")", R"("cat")",  R"("pid")", R"("tid")",
      R"("ts")", R"("dur")",  R"("args")", R"("id")",  R"("bp")"};
  return std::ranges::any_of(kKeys, [&](std::string_view key) {
    return text.starts_with(key) && text.substr(SkipBlanks(text, key.size())).starts_with(':');
  });
}

}  // namespace

ValueScan ScanValue(std::string_view text) {
  std::array<char, kMaxJsonDepth> closers;
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      at = FindClosingQuote(text, at);
      if (at == kNotFound) break;
      const size_t next = SkipBlanks(text, at + 1);
      if (next == text.size()) break;
      if (std::string_view(",:]}").find(text[next]) == kNotFound) return {ValueScan::kBroken, next};
      if (depth == 0) return {ValueScan::kWhole, at + 1};
    } else if (c == '{' || c == '[') {
      if (depth == kMaxJsonDepth) return {ValueScan::kTooDeep, at};
      closers[depth++] = c == '{' ? '}' : ']';
    } else if (depth == 0 && (c == ',' || c == '}' || c == ']')) {
      return {at == 0 ? ValueScan::kBroken : ValueScan::kWhole, at};
    } else if (c == '}' || c == ']') {
      if (closers[--depth] != c) return {ValueScan::kBroken, at};
      if (depth == 0) return {ValueScan::kWhole, at + 1};
    } else if (c == ',' && closers[depth - 1] == '}') {
      // An event that was never closed must not swallow those after it.
      const size_t next = SkipBlanks(text, at + 1);
      if (next < text.size() && text[next] == '{') return {ValueScan::kBroken, next};
    }
  }
  return {ValueScan::kUnfinished, text.size()};
}

size_t GuessEventEnd(std::string_view text) {
  for (size_t at = text.find('}'); at != kNotFound; at = text.find('}', at + 1)) {
    size_t next = SkipBlanks(text, at + 1);
    if (next < text.size() && text[next] == ',') next = SkipBlanks(text, next + 1);
    if (next < text.size() && (text[next] == '{' || text[next] == ']')) return at + 1;
  }
  return kNotFound;
}

size_t FindNextEvent(std::string_view text) {
  for (size_t at = text.find('{', 1); at != kNotFound; at = text.find('{', at + 1)) {
    if (!StartsWithEventKey(text.substr(SkipBlanks(text, at + 1)))) continue;
    const size_t before = text.find_last_not_of(" \t\r\n", at - 1);
    if (before == kNotFound || (text[before] != ':' && text[before] != '[')) return at;
  }
  return kNotFound;
}

}  // namespace headrace::server
