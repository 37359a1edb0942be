// Where each rank's step goes: a stacked bar beside the report's own figures.

import { h, svg } from "./dom.js";
import { milliseconds, percent } from "./format.js";
import { aside, section, table } from "./widgets.js";

const FIRST_ROWS = 16;
// The report's figures are rounded.
const ROUNDING_PCT = 0.1;

const PARTS = {
  compute: "Compute",
  communication: "Exposed communication",
  input: "Input wait",
  idle: "Device idle, besides input wait",
  rest: "Rest of the step",
};

const FIGURES = {
  compute_pct: "Compute",
  exposed_communication_pct: "Exposed comm.",
  device_idle_pct: "Device idle",
  input_wait_pct: "Input wait",
};

/** `ranks` are RankFigures. */
export function stepTimeSection(ranks, lists) {
  const timed = ranks.every((rank) => rank.step_ms > 0);
  const longest = timed ? ranks.reduce((most, rank) => Math.max(most, rank.step_ms), 0) : null;
  const slowestFirst = timed && ranks.length > FIRST_ROWS;
  const ordered = slowestFirst ? ranks.toSorted((a, b) => b.step_ms - a.step_ms) : ranks;
  const known = Object.entries(FIGURES).filter(([field]) => ranks.some((rank) => field in rank));
  const columns = [
    { title: "Rank", kind: "name", cell: (rank) => rank.rank },
    { title: "Step", kind: "number", cell: (rank) => milliseconds(rank.step_ms) },
    {
      title: timed ? `Time, 0 to ${milliseconds(longest)}` : "Share of the time, 0 to 100%",
      kind: "bar",
      cell: (rank) => bar(rank, timed ? rank.step_ms / longest : 1),
    },
    ...known.map(([field, title]) => ({
      title,
      kind: "number",
      cell: (rank) => percent(rank[field]),
    })),
  ];
  return section(
    slowestFirst ? "Step time, slowest first" : "Step time",
    legend(ranks),
    lists.show("ranks", ordered, {
      limit: FIRST_ROWS,
      draw: (shown) => table("Step time", columns, shown, (rank) => rank.rank),
    }),
  );
}

function isMeasured(rank) {
  return ["step_ms", ...Object.keys(FIGURES)].some((field) => field in rank);
}

/**
 * Shares that add up to 100, as `[part, percent]`, or none if the figures overlap. The input wait
 * is part of the device's idle time, so it is taken out of that.
 */
function sharesOf(rank) {
  if (!isMeasured(rank)) return [];
  const input = rank.input_wait_pct ?? 0;
  const shares = {
    compute: rank.compute_pct ?? 0,
    communication: rank.exposed_communication_pct ?? 0,
    input,
    idle: (rank.device_idle_pct ?? input) - input,
  };
  shares.rest = Object.values(shares).reduce((left, share) => left - share, 100);
  if (Object.values(shares).some((share) => share < -ROUNDING_PCT)) return [];
  return Object.entries(shares).filter(([, share]) => share >= ROUNDING_PCT / 2);
}

function bar(rank, scale) {
  const shares = sharesOf(rank);
  if (shares.length === 0) {
    return aside(isMeasured(rank) ? "These shares overlap, so they do not stack" : "Not measured");
  }
  const describe = ([part, share]) => `${PARTS[part]} ${percent(share)}`;
  let end = 0;
  const boxes = shares.map(([part, share]) => {
    const place = { x: `${end * scale}%`, width: `${share * scale}%`, height: "100%" };
    end += share;
    return svg(`rect.part.${part}`, place, svg("title", {}, describe([part, share])));
  });
  return svg("svg.stack", { role: "img", "aria-label": shares.map(describe).join("; ") }, boxes);
}

function legend(ranks) {
  const used = new Set(ranks.flatMap(sharesOf).map(([part]) => part));
  const entries = Object.entries(PARTS).filter(([part]) => used.has(part));
  return h(
    "ul.legend",
    {},
    entries.map(([part, label]) => h(`li.part.${part}`, {}, label)),
  );
}
