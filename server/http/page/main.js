// The page's state, and the events that change it.

import { Api, ApiError, token } from "./api.js";
import { outageBanner, placeholder, signInForm, statusLine } from "./connection.js";
import { patch } from "./dom.js";
import { Lists } from "./lists.js";
import { Poller } from "./poller.js";
import { viewAt } from "./routes.js";

const main = document.querySelector("main");
const poller = new Poller();

let view;
let lists;
let status = null;
// The view's last `{ data, time }`. It is kept through an outage, and marked as stale.
let shown = null;
let error = null;
let paused = false;
// `{ wasRefused }` while the daemon wants a token.
let challenge = null;

function draw() {
  const outage = Boolean(error?.isOutage);
  const signedIn = token.get() !== null;
  document.title = `${outage ? "Offline · " : ""}${challenge ? "Sign in" : view.title} · Headrace`;
  patch(document.getElementById("daemon"), statusLine({ status, error, paused, signedIn }));
  patch(document.getElementById("banner"), outage && outageBanner(error, shown?.time));
  main.classList.toggle("stale", outage && shown !== null);
  if (challenge) patch(main, signInForm(challenge.wasRefused));
  else patch(main, [view.frame?.(), shown ? view.draw(shown.data, lists) : placeholder(error)]);
}

async function load(signal) {
  const api = new Api(signal);
  // First and alone, so that a bad token costs one request and a bad link still has a status line.
  status = await api.get(["status"]);
  return view.load(api);
}

function onData(data) {
  shown = { data, time: new Date() };
  error = null;
  challenge = null;
  draw();
}

function onError(cause) {
  if (!(cause instanceof ApiError)) throw cause;
  if (cause.status === 401) {
    askForToken(token.get() !== null);
    return;
  }
  error = cause;
  challenge = null;
  if (!cause.isOutage) shown = null;
  draw();
}

function askForToken(wasRefused) {
  poller.stop();
  token.forget();
  status = shown = error = null;
  paused = false;
  challenge = { wasRefused };
  // A stored report that was read with the old token goes with its view.
  view = viewAt(location.hash);
  draw();
  document.getElementById("token").select();
}

function poll() {
  paused = false;
  poller.start({ load, intervalMs: view.intervalMs, onData, onError });
  draw();
}

function openView() {
  view = viewAt(location.hash);
  lists = new Lists();
  shown = null;
  if (!error?.isOutage) error = null;
  poll();
}

function togglePause() {
  if (paused) {
    poll();
    return;
  }
  paused = true;
  poller.stop();
  draw();
}

document.addEventListener("click", ({ target }) => {
  const { action, toggle } = target.closest("button")?.dataset ?? {};
  if (action === "pause") togglePause();
  if (action === "signOut") askForToken(false);
  if (toggle) {
    lists.toggle(toggle);
    draw();
  }
});

main.addEventListener("input", ({ target }) => {
  if (!target.dataset.filter) return;
  lists.setFilter(target.dataset.filter, target.value);
  draw();
});

main.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(document.getElementById("token").value.trim());
  poll();
});

window.addEventListener("hashchange", () => {
  openView();
  // The link that was followed has gone, unless it was a tab.
  if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
});

openView();
