// A line over the last two minutes. It is laid out in percent, so it fits any width.

import { h, svg } from "./dom.js";
import { number } from "./format.js";

const SPAN_SECONDS = 120;
const TIME_TICKS = [
  ["−2 min", "start"],
  ["−1 min", "middle"],
  ["now", "end"],
];

/**
 * `points` are `{ secondsAgo, value }`, oldest first. The axis ends at `limit`, if there is one.
 * `reading` is the present value in words, and `series` the class that colours the line.
 */
export function plot({ title, unit, reading, points, limit, series }) {
  const recent = points.filter((point) => point.secondsAgo <= SPAN_SECONDS);
  const values = recent.map((point) => point.value);
  const peak = Math.max(0, ...values);
  const top = limit ? Math.max(limit, peak) : roundUp(peak);
  const places = recent.map((point) => ({
    x: (100 - (100 * point.secondsAgo) / SPAN_SECONDS).toFixed(2),
    y: (100 - (100 * point.value) / top).toFixed(2),
  }));
  const range = `from ${number(Math.min(peak, ...values))} to ${number(peak)} ${unit}`;
  return h(
    `figure.plot.${series}`,
    {},
    h("figcaption", {}, h("span.muted", {}, `${title}, ${unit}`), h("b", {}, reading)),
    svg(
      "svg",
      { role: "img", "aria-label": `${title} in the last two minutes: ${range}` },
      axes(top),
      places.length > 0 && curve(places),
    ),
  );
}

/** A round number whose half is round too. */
function roundUp(value) {
  if (value === 0) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => power * step >= value);
}

function axes(top) {
  const levels = [0, 0.5, 1].map((share) => {
    const y = `${100 - 100 * share}%`;
    return [
      svg("line.grid", { x1: 0, x2: "100%", y1: y, y2: y }),
      svg("text.level", { x: -6, y, dy: "0.32em", "text-anchor": "end" }, number(share * top)),
    ];
  });
  const times = TIME_TICKS.map(([label, anchor], index) => {
    const x = `${(100 * index) / (TIME_TICKS.length - 1)}%`;
    return svg("text", { x, y: "100%", dy: 16, "text-anchor": anchor }, label);
  });
  return [levels, times];
}

function curve(places) {
  const line = places.map(({ x, y }) => `${x},${y}`).join(" ");
  const last = places.at(-1);
  return [
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("polygon.area", { points: `${places[0].x},100 ${line} ${last.x},100` }),
      svg("polyline.line", { points: line }),
    ),
    svg("circle.dot", { cx: `${last.x}%`, cy: `${last.y}%`, r: 2.5 }),
  ];
}
