// Setting::Parse() and Setting::FromPairs().

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/base/names.h"
#include "core/base/status.h"
#include "core/config/setting.h"

namespace headrace {

// Takes the parser's events, since its own tree hides repeated keys and has no depth limit.
class SettingBuilder : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit SettingBuilder(absl::string_view json) : json_(json) {}

  absl::StatusOr<Setting> Finish() && {
    HEADRACE_RETURN_IF_ERROR(status_);
    HEADRACE_RETURN_IF_ERROR(root_.Members().status());
    return std::move(root_);
  }

  bool null() override { return Add(Type::kNull, "null"); }
  bool boolean(bool value) override { return Add(Type::kBool, value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return Add(Type::kNumber, absl::StrCat(value)); }
  bool number_unsigned(uint64_t value) override { return Add(Type::kNumber, absl::StrCat(value)); }
  bool number_float(double, const std::string& text) override { return Add(Type::kNumber, text); }
  bool string(std::string& text) override { return Add(Type::kString, text); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return Open(Type::kObject); }
  bool start_array(size_t) override { return Open(Type::kList); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(std::string& key) override {
    key_ = std::string(absl::StripAsciiWhitespace(key));
    if (open_.back().keys.insert(absl::AsciiStrToLower(key_)).second) return true;
    const std::string& place = open_.back().setting.place_;
    status_ = InvalidArgument("the key ", Quote(key_), " comes twice", place.empty() ? "" : " in ",
                              place, "; keep one");
    return false;
  }

  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception& error) override {
    const absl::string_view before = json_.substr(0, std::max<size_t>(position, 1) - 1);
    const size_t line = 1 + std::ranges::count(before, '\n');
    const size_t column = before.size() - (before.rfind('\n') + 1) + 1;
    // Drops the library's own prefix, and its echo of raw input.
    absl::string_view cause = error.what();
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != absl::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    cause = Clip(cause.substr(0, cause.find("; last read")), kMaxCauseBytes);
    status_ = InvalidArgument("not valid JSON at line ", line, ", column ", column, ": ", cause);
    return false;
  }

 private:
  using Type = Setting::Type;

  static constexpr size_t kMaxCauseBytes = 200;
  static constexpr size_t kMaxPlaceBytes = 200;

  struct Container {
    Setting setting;
    std::set<std::string> keys;
  };

  Setting Make(Type type) const {
    Setting setting;
    setting.type_ = type;
    if (open_.empty()) return setting;
    const Setting& parent = open_.back().setting;
    std::string place;
    if (parent.type_ == Type::kList) {
      place = absl::StrCat(parent.place_, "[", parent.children_.size(), "]");
    } else {
      setting.key_ = key_;
      place = absl::StrCat(parent.place_, parent.place_.empty() ? "" : ".",
                           absl::Utf8SafeCHexEscape(key_));
    }
    setting.place_ = std::string(Clip(place, kMaxPlaceBytes));
    return setting;
  }

  bool Store(Setting setting) {
    (open_.empty() ? root_ : open_.back().setting.children_.emplace_back()) = std::move(setting);
    return true;
  }

  bool Add(Type type, absl::string_view text) {
    Setting setting = Make(type);
    setting.text_ = std::string(absl::StripAsciiWhitespace(text));
    return Store(std::move(setting));
  }

  bool Open(Type type) {
    open_.push_back({Make(type)});
    if (open_.size() <= kMaxSettingsDepth) return true;
    status_ = InvalidArgument(open_.back().setting.place_, " is nested more than ",
                              kMaxSettingsDepth, " deep");
    return false;
  }

  bool Close() {
    Setting setting = std::move(open_.back().setting);
    open_.pop_back();
    return Store(std::move(setting));
  }

  const absl::string_view json_;
  std::vector<Container> open_;
  std::string key_;
  Setting root_;
  absl::Status status_;
};

absl::StatusOr<Setting> Setting::Parse(absl::string_view json) {
  if (json.size() > kMaxSettingsBytes) return InvalidArgument("the settings are larger than 1 MiB");
  if (absl::StripAsciiWhitespace(json).empty()) return InvalidArgument("the file is empty");
  SettingBuilder builder(json);
  nlohmann::json::sax_parse(json.begin(), json.end(), &builder,
                            nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return std::move(builder).Finish();
}

absl::StatusOr<Setting> Setting::FromPairs(const Pairs& pairs) {
  SettingBuilder builder("");
  builder.start_object(pairs.size());
  for (auto [key, value] : pairs) {
    if (!builder.key(key)) break;
    builder.string(value);
  }
  builder.end_object();
  return std::move(builder).Finish();
}

}  // namespace headrace
