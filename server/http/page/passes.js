// The tab with a job's pass switches.

import { h } from "./dom.js";
import { ABSENT, enumWords, rankList, shellWord } from "./format.js";
import { aside, badge, muted, notice, section, table } from "./widgets.js";

const FIRST_ROWS = 100;

const onOff = (enabled) => (enabled ? "on" : "off");
const isSet = (pass) => pass.source !== "PASS_SOURCE_CATALOGUE";

const COLUMNS = [
  {
    title: "Pass",
    kind: "name",
    cell: ({ info }) => [info.name, info.description && aside(info.description)],
  },
  { title: "Switch", cell: switchBadge },
  { title: "Section", cell: sectionOf },
  { title: "Decided by", cell: (pass) => pass.reason },
  { title: "Compiled with", cell: compiledWith },
];

export function passesTab(job) {
  return {
    name: "Passes",
    intervalMs: 2000,
    load: (api) => api.get(["jobs", job, "passes"]),
    draw({ passes, warnings, recompile_due_ranks: due }, lists) {
      const set = passes.filter(isSet);
      return section(
        "Pass switches",
        lists.filterField("passes", passes, 0),
        muted(
          `Set: ${set.length} of ${passes.length}. To switch one: `,
          h("code", {}, `headrace pass set ${shellWord(job)} PASS off`),
        ),
        due.length > 0 &&
          notice("warn", `Compiled with other switches than these: ${rankList(due)}.`),
        warnings.map((warning) => notice("warn", warning)),
        lists.show("passes", [...set, ...passes.filter((pass) => !isSet(pass))], {
          limit: FIRST_ROWS,
          wordsOf: (pass) => [pass.info.name, pass.info.cann_name, pass.info.code, sectionOf(pass)],
          draw: (shown) => table("Passes", COLUMNS, shown, (pass) => pass.info.name),
        }),
      );
    },
  };
}

function switchBadge(pass) {
  const tone = pass.enabled ? "good" : "warn";
  return badge(onOff(pass.enabled), isSet(pass) ? tone : "plain");
}

function sectionOf({ info }) {
  const none = info.section === "PASS_SECTION_UNSPECIFIED";
  return none ? ABSENT : enumWords(info.section, "PASS_SECTION_");
}

function compiledWith({ compiled }) {
  const groups = Map.groupBy(compiled, ({ enabled }) =>
    enabled === undefined ? "the compiler's default" : onOff(enabled),
  );
  const parts = [...groups].map(
    ([words, same]) => `${words} in ${rankList(same.map((each) => each.rank))}`,
  );
  return parts.join("; ") || ABSENT;
}
