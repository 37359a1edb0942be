// The daemon's verdict on a channel's bottleneck, in words and colour.

import { enumWords } from "./format.js";
import { badge } from "./widgets.js";

const VERDICTS = {
  BOTTLENECK_PRODUCER: { text: "Bottleneck: producer", tone: "warn" },
  BOTTLENECK_TRAINER: { text: "Bottleneck: trainer", tone: "good" },
  BOTTLENECK_CAPACITY: { text: "Bottleneck: capacity", tone: "warn" },
  BOTTLENECK_BALANCED: { text: "Balanced", tone: "good" },
  BOTTLENECK_NO_PRODUCER: { text: "No producer", tone: "bad" },
  BOTTLENECK_NO_CONSUMER: { text: "No consumer", tone: "warn" },
  BOTTLENECK_IDLE: { text: "Idle", tone: "plain" },
  BOTTLENECK_ENDED: { text: "Ended", tone: "plain" },
  BOTTLENECK_MEASURING: { text: "Measuring", tone: "plain" },
};

const FAILURES = {
  CHANNEL_STATE_ABORTED: { text: "Aborted", tone: "bad" },
  CHANNEL_STATE_DAMAGED: { text: "Damaged", tone: "bad" },
};

export function verdictOf({ channel, bottleneck }) {
  const unknown = { text: enumWords(bottleneck, "BOTTLENECK_"), tone: "plain" };
  return FAILURES[channel.state] ?? VERDICTS[bottleneck] ?? unknown;
}

export function verdictBadge(activity) {
  const { text, tone } = verdictOf(activity);
  return badge(text, tone);
}
