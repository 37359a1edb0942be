// The dump section of CANN's acl.json.

#include "core/base/names.h"
#include "core/base/status.h"
#include "core/dump/import_formats.h"
#include "core/dump/rule.h"
#include "core/dump/rule_words.h"

namespace headrace {
namespace {

absl::Status ReadEntry(const Setting& entry, ImportedRule& imported) {
  const std::vector<std::string> unsupported = {"watcher_nodes", "optype_blacklist",
                                                "opname_blacklist", "opname_range"};
  std::vector<std::string> known = unsupported;
  known.insert(known.end(), {"model_name", "layer"});
  HEADRACE_RETURN_IF_ERROR(entry.CheckKeys(known, &imported.warnings));
  for (const std::string& key : unsupported) {
    if (const Setting* setting = entry.Find(key)) {
      imported.warnings.push_back(setting->place() + " is not supported, and is ignored");
    }
  }

  v1::ModelLayers read;
  const Setting* model = entry.Find("model_name");
  if (model != nullptr) {
    HEADRACE_ASSIGN_OR_RETURN(*read.mutable_model(), model->Text());
  }
  const Setting* layers = entry.Find("layer");
  if (layers != nullptr) {
    HEADRACE_ASSIGN_OR_RETURN(const std::span<const Setting> list, layers->List());
    for (const Setting& layer : list) {
      HEADRACE_ASSIGN_OR_RETURN(std::string name, layer.Text());
      if (!name.empty()) read.add_layers(std::move(name));
    }
  }

  if (model != nullptr && read.model().empty()) {
    imported.warnings.push_back(entry.place() + " is dropped, as its model_name is empty");
  } else if (layers != nullptr && read.layers().empty()) {
    imported.warnings.push_back(absl::StrCat(
        entry.place(), model == nullptr ? "" : " for " + Quote(read.model()),
        " is dropped, as its layer list is empty; leave that key out for the whole model"));
  } else if (model != nullptr) {
    *imported.rule.add_models() = std::move(read);
  } else if (layers != nullptr) {
    *imported.rule.mutable_any_model() = std::move(read);
  } else {
    imported.rule.set_all_models(true);
  }
  return absl::OkStatus();
}

absl::Status ReadSelection(const Setting& dump, ImportedRule& imported) {
  v1::DumpRule& rule = imported.rule;
  if (const Setting* list = dump.Find("dump_list")) {
    HEADRACE_ASSIGN_OR_RETURN(const std::span<const Setting> entries, list->List());
    for (const Setting& entry : entries) HEADRACE_RETURN_IF_ERROR(ReadEntry(entry, imported));
  }
  HEADRACE_ASSIGN_OR_RETURN(const bool debug, FlagOr(dump.Find("dump_debug"), false));
  if (debug) {
    if (rule.has_any_model() || !rule.models().empty()) {
      imported.warnings.emplace_back("dump_list is ignored, as dump_debug is on");
    }
    rule.clear_any_model();
    rule.clear_models();
    rule.set_all_models(true);
    rule.mutable_overflow()->set_inference(true);
  }
  HEADRACE_ASSIGN_OR_RETURN(const bool single_ops, FlagOr(dump.Find("dump_op_switch"), false));
  rule.set_single_ops(single_ops);
  if (!SelectsLayers(rule)) {
    imported.why_no_selection =
        "dump_list has no usable entry and dump_op_switch is off; list a model, or {} for all";
  }
  return absl::OkStatus();
}

absl::Status ReadStatistics(const Setting* statistics, ImportedRule& imported) {
  if (statistics == nullptr) return absl::OkStatus();
  HEADRACE_ASSIGN_OR_RETURN(const std::span<const Setting> list, statistics->List());
  for (const Setting& statistic : list) {
    HEADRACE_ASSIGN_OR_RETURN(const std::string name, statistic.Text());
    if (const auto position = statistic.Choice(AclStatisticWords());
        position.ok() && !name.empty()) {
      imported.rule.add_statistics(ValueAt<v1::Statistic>(*position));
    } else {
      imported.warnings.emplace_back(
          statistic.Refuse("that statistic is not supported, and is ignored").message());
    }
  }
  return absl::OkStatus();
}

// Keys that ask for what only Ascend's runtime can dump, or that do not exist.
absl::Status ReadUnsupported(const Setting& dump, ImportedRule& imported) {
  if (const Setting* scene = dump.Find("dump_scene")) {
    const std::string cause(scene->Refuse("exception dumps are not supported").message());
    if (SelectsLayers(imported.rule)) {
      imported.warnings.push_back(cause + ", and the rest of the file is used");
    } else {
      imported.why_no_selection = cause + "; --overflow finds non-finite values";
    }
  }
  if (const Setting* level = dump.Find("dump_level")) {
    HEADRACE_ASSIGN_OR_RETURN(const size_t position, level->Choice({"kernel", "op", "all"}));
    if (position == 0 && !imported.rule.has_overflow()) {
      imported.rule.set_enabled(false);
      imported.warnings.emplace_back(
          level->Refuse("kernel dumps are not supported, so dumps are off").message());
    }
  }
  if (dump.Find("dump_status") != nullptr) {
    imported.warnings.emplace_back("dump_status is ignored: in acl.json a dump section means on");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ImportedRule> ImportAcl(const Setting& dump) {
  ImportedRule imported;
  v1::DumpRule& rule = imported.rule;
  HEADRACE_RETURN_IF_ERROR(dump.CheckKeys(
      {"dump_path", "dump_list", "dump_mode", "dump_op_switch", "dump_debug", "dump_step",
       "dump_data", "dump_stats", "dump_level", "dump_scene", "dump_status"},
      &imported.warnings));
  rule.set_enabled(true);
  HEADRACE_RETURN_IF_ERROR(ReadSelection(dump, imported));
  if (!rule.has_overflow()) rule.set_data(v1::DUMP_DATA_TENSOR);
  HEADRACE_RETURN_IF_ERROR(ImportData(dump.Find("dump_data"), DataWords(), rule));
  HEADRACE_RETURN_IF_ERROR(ImportMode(dump.Find("dump_mode"), rule));
  HEADRACE_RETURN_IF_ERROR(ImportSteps(dump.Find("dump_step"), rule));
  HEADRACE_RETURN_IF_ERROR(ReadStatistics(dump.Find("dump_stats"), imported));
  HEADRACE_RETURN_IF_ERROR(ReadUnsupported(dump, imported));
  HEADRACE_RETURN_IF_ERROR(ImportPath(dump.Find("dump_path"), imported));
  return imported;
}

}  // namespace headrace
