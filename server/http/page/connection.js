// What the page shows of its link to the daemon: the status line, errors and signing in.

import { h } from "./dom.js";
import { bytes, duration, time } from "./format.js";
import { badge, empty, muted, notice } from "./widgets.js";

const REFUSALS = {
  400: "The daemon refused the request",
  403: "Forbidden",
  404: "Not found",
};

export function statusLine({ status, error, paused, signedIn }) {
  const button = (action, label) =>
    h("button", { type: "button", "data-key": action, "data-action": action }, label);
  const about = status && [
    `v${status.version}`,
    `up ${duration(status.uptime_seconds)}`,
    `${bytes(status.memory_reserved_bytes)} of ${bytes(status.memory_limit_bytes)} reserved`,
    ...(status.token_name ? [`${status.token_name} (${status.role})`] : []),
  ];
  return [
    about && muted(about.join(" · ")),
    paused && badge("Paused", "warn"),
    !paused && error?.isOutage && badge("Offline", "bad"),
    !paused && !error?.isOutage && status && badge("Live", "good"),
    status && button("pause", paused ? "Resume" : "Pause"),
    signedIn && button("signOut", "Sign out"),
  ];
}

/** `shownTime` is when the data on the page came, if there is any. */
export function outageBanner(error, shownTime) {
  const cause = error.status === 0 ? error.message : `HTTP ${error.status}: ${error.message}`;
  const stale = shownTime && ` What you see is stale, from ${time(shownTime)}.`;
  return notice("bad", h("b", {}, `${cause}.`), stale, " This page keeps trying.");
}

/** Stands in for a view that has no data. */
export function placeholder(error) {
  if (!error) return muted("Loading…");
  if (error.isOutage) {
    return empty("No data", "Check that the daemon is running:", "headrace status");
  }
  return empty(REFUSALS[error.status] ?? `HTTP ${error.status}`, error.message);
}

export function signInForm(wasRefused) {
  // The field has no name, so that no browser can put it into a URL.
  const field = h("input", {
    id: "token",
    type: "password",
    autocomplete: "off",
    required: "",
    pattern: "\\s*[!-~]+\\s*",
    title: "The token's secret alone: ASCII, with no spaces",
  });
  return h(
    "form.card.sign-in",
    {},
    h("h1", {}, "Sign in"),
    muted("This daemon needs a token, of any role. It is kept until you close this tab."),
    wasRefused && h("p.notice.bad", { role: "alert" }, "The daemon does not accept that token."),
    h("label", { for: "token" }, "Token"),
    field,
    h("button", { type: "submit" }, "Sign in"),
  );
}
