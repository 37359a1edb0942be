#ifndef HEADRACE_CORE_OPERATOR_OPERATOR_H_
#define HEADRACE_CORE_OPERATOR_OPERATOR_H_

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/operator/attribute.h"
#include "headrace/v1/operator.pb.h"

namespace headrace {

inline constexpr size_t kMaxOperatorNameBytes = 256;
inline constexpr size_t kMaxOperatorBytes = 16384;

// What a layer computes: MindSpore's Primitive, as a value. Equality and hash look at the
// name and the attributes only.
class Operator {
 public:
  using Attributes = std::map<std::string, v1::AttributeValue, std::less<>>;

  explicit Operator(std::string name, v1::OperatorKind kind = v1::OPERATOR_KIND_BUILT_IN)
      : name_(std::move(name)), kind_(kind) {}

  // INVALID_ARGUMENT if the message breaks a limit that headrace.v1.Operator states.
  static absl::StatusOr<Operator> FromProto(const v1::Operator& message);
  v1::Operator ToProto() const;

  const std::string& name() const { return name_; }
  v1::OperatorKind kind() const { return kind_; }
  bool HasPythonEvaluator() const { return kind_ == v1::OPERATOR_KIND_PY_INFER || IsCustom(); }
  bool IsCustom() const { return kind_ == v1::OPERATOR_KIND_USER_CUSTOM; }

  // See headrace.v1.Operator for these four.
  const std::string& instance_name() const { return instance_name_; }
  bool is_base() const { return is_base_; }
  bool has_signature() const { return has_signature_; }
  bool is_const() const { return is_const_; }
  void set_instance_name(std::string name) { instance_name_ = std::move(name); }
  void set_is_base(bool value) { is_base_ = value; }
  void set_has_signature(bool value) { has_signature_ = value; }
  void set_is_const(bool value) { is_const_ = value; }

  const Attributes& attributes() const { return attributes_; }
  // Replaces any attribute of that name.
  Operator& SetAttribute(std::string name, v1::AttributeValue value);
  // Returns whether there was one.
  bool EraseAttribute(absl::string_view name);
  // Null if there is none. Valid until that attribute is erased.
  const v1::AttributeValue* FindAttribute(absl::string_view name) const;

  // Such as "[groups=I64(1), mode=None]", sorted by name; empty with no attributes.
  std::string AttributesText() const;
  // The name, and then that text.
  std::string ToString() const { return name_ + AttributesText(); }

  bool operator==(const Operator& other) const;

  template <typename State>
  friend State AbslHashValue(State state, const Operator& op) {
    for (const auto& [name, value] : op.attributes_) {
      state = State::combine(std::move(state), name, HashAttribute(value));
    }
    return State::combine(std::move(state), op.name_, op.attributes_.size());
  }

 private:
  std::string name_;
  v1::OperatorKind kind_;
  std::string instance_name_;
  bool is_base_ = true;
  bool has_signature_ = false;
  bool is_const_ = false;
  Attributes attributes_;
};

}  // namespace headrace

#endif  // HEADRACE_CORE_OPERATOR_OPERATOR_H_
