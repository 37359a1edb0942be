// Numbers and enums in words. The API gives 64-bit numbers as strings.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
const LONGEST_LIST = 8;

const grouped = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const ABSENT = "–";

export function count(value) {
  return grouped.format(BigInt(value));
}

export function counted(value, one, many = `${one}s`) {
  return `${count(value)} ${Number(value) === 1 ? one : many}`;
}

/** Three digits, or all of those before the point. */
export function number(value) {
  return Math.abs(value) >= 1000 ? grouped.format(Math.round(value)) : rounded.format(value);
}

export function percent(value) {
  return value === undefined ? ABSENT : `${value.toFixed(1)}%`;
}

export function milliseconds(value) {
  return value === undefined ? ABSENT : `${value < 1 ? number(value) : value.toFixed(1)} ms`;
}

/** The largest unit in which `value` is at least 1. */
export function byteUnit(value) {
  let power = 0;
  while (power + 1 < BYTE_UNITS.length && value >= 1024 ** (power + 1)) power += 1;
  return { name: BYTE_UNITS[power], size: 1024 ** power };
}

export function bytes(value) {
  const unit = byteUnit(Number(value));
  return `${number(Number(value) / unit.size)} ${unit.name}`;
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

/** In the reader's time zone. */
export function time(timestamp) {
  return new Date(timestamp).toLocaleString([], { dateStyle: "medium", timeStyle: "long" });
}

/** "DUMP_STATE_OVER_BUDGET", after "DUMP_STATE_", is "over budget". */
export function enumWords(value, prefix) {
  return String(value).replace(prefix, "").replaceAll("_", " ").toLowerCase();
}

export function shortList(items) {
  const shown = items.slice(0, LONGEST_LIST).join(", ");
  return items.length > LONGEST_LIST ? `${shown} and ${items.length - LONGEST_LIST} more` : shown;
}

export function rankList(ranks) {
  return `${ranks.length === 1 ? "rank" : "ranks"} ${shortList(ranks)}`;
}

/** A name as one word of a command that the reader may paste into a shell. */
export function shellWord(name) {
  return /^\w[\w.-]*$/.test(name) ? name : "NAME";
}
