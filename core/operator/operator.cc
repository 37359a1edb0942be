#include "core/operator/operator.h"

#include <algorithm>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "core/base/names.h"
#include "core/base/status.h"

namespace headrace {

absl::StatusOr<Operator> Operator::FromProto(const v1::Operator& message) {
  if (message.name().empty() || message.name().size() > kMaxOperatorNameBytes) {
    return InvalidArgument("an operator's name must have 1 to ", kMaxOperatorNameBytes,
                           " bytes, and ", Quote(message.name()), " has ", message.name().size());
  }
  const std::string subject = "operator " + Quote(message.name());
  if (const size_t size = message.ByteSizeLong(); size > kMaxOperatorBytes) {
    return InvalidArgument(subject, " takes ", size, " bytes, and the limit is ", kMaxOperatorBytes,
                           "; leave out its largest attributes");
  }
  if (!v1::OperatorKind_IsValid(message.kind())) {
    return InvalidArgument(subject, " has the unknown kind ", message.kind());
  }
  Operator op(message.name(), message.kind());
  op.instance_name_ = message.instance_name();
  op.is_base_ = message.is_base();
  op.has_signature_ = message.has_signature();
  op.is_const_ = message.is_const();
  for (const v1::Operator::Attribute& attribute : message.attributes()) {
    if (absl::Status status = CheckAttribute(attribute.value()); !status.ok()) {
      return Annotate(status, absl::StrCat(subject, ", attribute ", Quote(attribute.name())));
    }
    if (!op.attributes_.emplace(attribute.name(), attribute.value()).second) {
      return InvalidArgument(subject, " has the attribute ", Quote(attribute.name()), " twice");
    }
  }
  return op;
}

v1::Operator Operator::ToProto() const {
  v1::Operator message;
  message.set_name(name_);
  message.set_kind(kind_);
  message.set_instance_name(instance_name_);
  message.set_is_base(is_base_);
  message.set_has_signature(has_signature_);
  message.set_is_const(is_const_);
  for (const auto& [name, value] : attributes_) {
    v1::Operator::Attribute& attribute = *message.add_attributes();
    attribute.set_name(name);
    *attribute.mutable_value() = value;
  }
  return message;
}

Operator& Operator::SetAttribute(std::string name, v1::AttributeValue value) {
  attributes_.insert_or_assign(std::move(name), std::move(value));
  return *this;
}

bool Operator::EraseAttribute(absl::string_view name) {
  return attributes_.erase(std::string(name)) > 0;
}

const v1::AttributeValue* Operator::FindAttribute(absl::string_view name) const {
  const auto found = attributes_.find(std::string_view(name.data(), name.size()));
  return found == attributes_.end() ? nullptr : &found->second;
}

std::string Operator::AttributesText() const {
  if (attributes_.empty()) return "";
  const auto append = [](std::string* out, const Attributes::value_type& attribute) {
    absl::StrAppend(out, absl::Utf8SafeCEscape(attribute.first), "=",
                    AttributeText(attribute.second));
  };
  return absl::StrCat("[", absl::StrJoin(attributes_, ", ", append), "]");
}

bool Operator::operator==(const Operator& other) const {
  return name_ == other.name_ &&
         std::ranges::equal(attributes_, other.attributes_, [](const auto& a, const auto& b) {
           return a.first == b.first && AttributesEqual(a.second, b.second);
         });
}

}  // namespace headrace
