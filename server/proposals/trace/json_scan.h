#ifndef HEADRACE_SERVER_PROPOSALS_TRACE_JSON_SCAN_H_
#define HEADRACE_SERVER_PROPOSALS_TRACE_JSON_SCAN_H_

#include <cstddef>
#include <string_view>

// Finds where values and events end, in text that may be malformed or may stop anywhere.
namespace headrace::server {

inline constexpr size_t kMaxJsonDepth = 200;
inline constexpr size_t kNotFound = std::string_view::npos;

// The first position from `at` on that is not white space, or the size.
inline size_t SkipBlanks(std::string_view text, size_t at) {
  while (at < text.size() &&
         (text[at] == ' ' || text[at] == '\n' || text[at] == '\r' || text[at] == '\t')) {
    ++at;
  }
  return at;
}

struct ValueScan {
  enum Outcome { kWhole, kUnfinished, kBroken, kTooDeep };
  Outcome outcome;
  size_t length;  // Of the value, or of as much as was looked at.
};

// Follows the brackets and strings of the value that starts the text. It checks little else.
ValueScan ScanValue(std::string_view text);

// Just after the first "}" that is followed by another object or by the end of an array. That is
// where nearly every event ends, and it is found several times as fast as ScanValue finds it.
size_t GuessEventEnd(std::string_view text);

// The first "{" after the start that opens with a key of an event and is no member of one. Quotes
// are not followed, so a stray one does not mislead it.
size_t FindNextEvent(std::string_view text);

}  // namespace headrace::server

#endif  // HEADRACE_SERVER_PROPOSALS_TRACE_JSON_SCAN_H_
