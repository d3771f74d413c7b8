#include "trpc/internal/admin/admin_page.h"

namespace trpc::internal {

constexpr std::string_view kAdminShellScript = R"js(
class NeedsToken extends Error {}

// Paths are relative, so that a proxy may serve the page under a prefix. The token lasts as long as the tab.
async function api(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? {Authorization: `Bearer ${token}`} : {};
  const patience = options.method === "POST" ? 180_000 : 30_000;
  const reply = await fetch(path, {...options, headers, signal: AbortSignal.timeout(patience)})
    .catch(() => { throw new Error("The server does not answer."); });
  if (reply.status === 401) throw new NeedsToken();
  const body = await reply.json().catch(() => null);
  if (!reply.ok || !body) throw new Error(`The server says: ${body?.message ?? `HTTP ${reply.status}`}.`);
  return body;
}

const header = el("div", {class: "row"});
const pause = el("button", {id: "pause", class: "push", click: () => setPaused(!paused)}, "Pause");
const tabs = Object.entries(VIEWS).map(([name, view]) => el("a", {href: `#${name}`}, view.title));
const jsonLink = el("a", {class: "push"}, "JSON");
const nav = el("nav", {}, tabs, jsonLink);
const trouble = el("p", {id: "trouble", class: "note bad", role: "alert", hidden: ""});
const refusal = el("p", {id: "refusal", class: "note bad", role: "alert", hidden: ""});
const main = el("main");
document.body.append(el("header", {}, header, pause), nav, trouble, refusal, main);

let paused = false;
let asksForToken = false;
let drawn = null;  // The address that `main` shows.
let latest = 0;    // Counts refreshes, so that a slow one does not draw over a later one.
let pointer = null;

function say(note, text) {
  note.hidden = !text;
  if (note.textContent !== text) note.textContent = text;
}

function setPaused(value) {
  paused = value;
  pause.textContent = paused ? "Resume" : "Pause";
  pause.classList.toggle("primary", paused);
}

function drawStatus(status) {
  document.title = `${status.name} \u00b7 admin`;
  header.replaceChildren();
  fill(header, {}, [
    el("h1", {}, status.name), status.ready ? pill("good", "ready") : pill("bad", "not ready"),
    status.stuck_workers > 0 &&
      el("a", {href: "#stacks"}, pill("bad", `${plural(status.stuck_workers, "worker")} stuck`)),
    muted(`pid ${status.pid} \u00b7 up ${formatSeconds(Math.round(status.uptime))} \u00b7 trpc ${status.version}`)]);
  say(trouble, status.ready ? "" : `Not ready: ${status.problem}.`);
}

// Keeps the focus, each table's scrolling and the tip under the pointer.
function drawMain(children, keeps = false) {
  const focused = main.contains(document.activeElement) && document.activeElement;
  const scrolled = [...main.querySelectorAll(".table")].map(box => [box.scrollLeft, box.scrollTop]);
  main.replaceChildren();
  fill(main, {class: ""}, [children]);
  main.querySelectorAll(".table").forEach((box, index) => box.scrollTo(...keeps && scrolled[index] || [0, 0]));
  const twin = node => node.id === focused.id && node.href === focused.href;
  if (focused) [...main.querySelectorAll(focused.tagName)].find(twin)?.focus({preventScroll: true});
  const hovered = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest("svg");
  hovered?.dispatchEvent(new PointerEvent("pointermove", pointer));
}

function askForToken() {
  const input = el("input", {id: "token", type: "password", "aria-label": "Token", required: "",
                             pattern: " *[!-~]+ *"});
  const submit = event => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    asksForToken = false;
    refresh();
  };
  asksForToken = true;
  drawn = null;
  say(trouble, sessionStorage.getItem("token") ? "That token is not valid." : "");
  drawMain(card("This page needs the admin token",
    el("form", {class: "row", submit}, input, el("button", {class: "primary"}, "Open"))));
  input.focus();
}

// A `tick` leaves alone what is not live, and what the user is selecting or clicking.
async function refresh(tick = false) {
  const turn = tick ? latest : ++latest;
  const address = location.hash;
  const [wanted, argument] = address.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "methods";
  const view = VIEWS[name];
  const path = view.path(argument);
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  // A link cannot carry the token.
  jsonLink.hidden = !path || sessionStorage.getItem("token") !== null;
  jsonLink.href = path ?? "";
  const draws = !tick || view.live || drawn !== address;
  try {
    const status = await api("api/status");
    const data = draws && path ? await api(path) : null;
    if (turn !== latest) return;
    drawStatus(status);
    main.classList.remove("stale");
    const busy = pointer?.buttons || !getSelection().isCollapsed;
    if (!draws || (tick && busy && drawn === address)) return;
    drawMain(view.draw(data, argument), drawn === address);
    drawn = address;
  } catch (error) {
    if (turn !== latest) return;
    if (error instanceof NeedsToken) return askForToken();
    main.classList.add("stale");
    say(trouble, error.message);
  }
}

// Does something that the user asked for, and shows how it went.
async function act(action) {
  say(refusal, "");
  await action().catch(error => say(refusal, error.message));
  await refresh();
}

for (const type of ["pointermove", "pointerdown", "pointerup"]) {
  addEventListener(type, ({clientX, clientY, buttons}) => pointer = {clientX, clientY, buttons});
}
addEventListener("hashchange", () => {
  say(refusal, "");
  refresh();
});

(async () => {
  for (await refresh();;) {
    await new Promise(resolve => setTimeout(resolve, 1000));
    if (!paused && !asksForToken && !document.hidden) await refresh(true);
  }
})();
)js";

}  // namespace trpc::internal
