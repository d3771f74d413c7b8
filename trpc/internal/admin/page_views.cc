#include "trpc/internal/admin/admin_page.h"

namespace trpc::internal {

constexpr std::string_view kAdminViewsScript = R"js(
const formatSeconds = value => {
  if (value == null || value < 60) return formatMicros(value == null ? null : value * 1e6);
  const [size, unit] = value < 3600 ? [60, "min"] : value < 86400 ? [3600, "h"] : [86400, "d"];
  return `${Number((value / size).toFixed(1))} ${unit}`;
};
const formatBytes = value => formatScaled(value, [" B", " kB", " MB", " GB", " TB"]);
const formatShare = value => `${Number((100 * value).toPrecision(value < 0.9 ? 2 : 3))}%`;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

const muted = (...children) => el("span", {class: "muted"}, children);
const small = (...children) => el("span", {class: "small"}, children);
const wrap = (...children) => el("span", {class: "wrap"}, children);
const tight = (...children) => el("span", {class: "tight"}, children);
const pill = (kind, text) => el("span", {class: `pill ${kind}`}, text);
const remark = (...children) => el("p", {class: "muted"}, children);
const column = (title, cell, format) => ({title, cell, format});
const tableOr = (none, columns, rows) => rows.length > 0 ? table(columns, rows) : remark(none);
// The content policy forbids style attributes, but not this.
const styled = (node, style) => (Object.assign(node.style, style), node);
const meter = share => tight(
  el("span", {class: share > 0.85 ? "meter full" : "meter"}, styled(el("i"), {width: `${100 * share}%`})),
  formatShare(share));

// A line is {name, history, key, color}: the history's column `key`, drawn against its ages.
function timeCard(title, lines, y = {reach: 5}) {
  const oldest = Math.max(0, ...lines.map(line => line.history.age[0] ?? 0));
  const span = oldest < 61 ? 60 : oldest < 121 ? 120 : 300;
  const step = span === 60 ? 20 : 60;
  const series = lines.map(({name, history, key, color}) =>
    ({name, color, points: history.age.map((age, i) => [-Math.min(Math.round(age), span), history[key][i]])}));
  const ticks = Array.from({length: span / step + 1}, (_, i) => i * step - span);
  const format = time => time === 0 ? "now" : `\u2212${time % 60 === 0 ? `${-time / 60} min` : `${-time} s`}`;
  return card(title, chart({series, x: {min: -span, max: 0, ticks, format}, y, width: 360, height: 220, title}));
}

const methodName = method => method.method === "_OTHER" ? "(other methods)" : method.method;
const methodTitle = method => methodName(method) + (method.side === "client" ? ` \u2192 ${method.service}` : "");

function methodsView(data, id) {
  const charted = data.methods.filter(method => method.history);
  const chosen = id === undefined ? undefined : charted[0];
  const lines = key => charted.map(method => ({name: methodTitle(method), history: method.history, key}));
  const latencies = !chosen ? lines("p99")
                            : ["p50", "p90", "p99"].map(key => ({name: key, history: chosen.history, key}));
  const recent = chosen?.recent ?? data.served;
  const used = data.methods.filter(method => method.calls + method.in_flight > 0)
    .sort((a, b) => b.side.localeCompare(a.side) || a.method.localeCompare(b.method));
  const name = method => wrap(
    el("a", {href: `#methods/${method.id}`}, methodName(method)),
    small(method.side === "client" ? `as client ${method.service}` : method.service));
  const failures = method => Object.entries(method.errors).map(([code, count]) =>
    small(tight(`${code} ${formatCount(count)}`)));
  const errorRate = rate => el("span", rate > 0 ? {class: "alarm"} : {}, formatCount(rate));
  return [
    chosen && el("h3", {}, el("a", {href: "#methods"}, "All methods"), " \u203a ", methodTitle(chosen)),
    el("div", {class: "tiles"},
      tile("Calls per second", formatCount(recent.calls_per_second)),
      tile("Errors", formatShare(recent.errors_per_second / (recent.calls_per_second || 1))),
      tile("Median latency", formatSeconds(recent.p50)),
      tile("99th percentile", formatSeconds(recent.p99)),
      tile("In flight", formatCount((chosen ?? data).in_flight))),
    el("div", {class: chosen ? "grid three" : "grid three shares-legend"},
      timeCard("Calls per second", lines("calls_per_second")),
      timeCard("Errors per second", lines("errors_per_second")),
      timeCard(chosen ? "Latency" : "Latency, 99th percentile", latencies, {log: true, format: formatSeconds})),
    !chosen && el("div", {class: "legend shared"},
      charted.map((method, index) => el("span", {class: `key c${index}`}, methodTitle(method)))),
    card(["Methods", muted("Rates and latencies are of the last 10 seconds. Choose a method to chart it alone.")],
      tableOr("No method has been called yet.", [
        column("Method", name),
        column("Calls/s", method => method.recent.calls_per_second, formatCount),
        column("Errors/s", method => method.recent.errors_per_second, errorRate),
        ...["p50", "p90", "p99"].map(key => column(key, method => method.recent[key], formatSeconds)),
        column("In flight", method => method.in_flight, formatCount),
        column("All calls", method => method.calls, formatCount),
        column("All errors", failures),
      ], used)),
  ];
}

function workersView(data) {
  const state = worker => worker.stuck_for > 0 ? pill("bad", `stuck for ${formatSeconds(worker.stuck_for)}`)
                          : worker.asleep ? pill("", "asleep") : pill("good", "running");
  return data.thread_models.map(({name, history, workers, queued_in_groups}) => [
    el("h3", {}, `Thread model ${name}`),
    el("div", {class: "grid three"},
      timeCard("Load", [{name: "mean", history, key: "mean_load"}, {name: "busiest", history, key: "highest_load"}],
               {max: 1, format: formatShare}),
      timeCard("Queued tasks", [{name: "queued", history, key: "queued"}]),
      timeCard("Steals per second", [{name: "steals", history, key: "steals_per_second"}])),
    card(["Workers", muted("Load is time awake. Far above CPU, it means blocking calls or too few cores.")],
      table([
        column("Worker", worker => [tight(worker.name), !worker.runs_handlers && small("IO only")]),
        column("State", state),
        column("Load", worker => meter(worker.load)),
        column("CPU", worker => worker.cpu, formatShare),
        column("Queued", worker => worker.queued, formatCount),
        column("Tasks/s", worker => worker.tasks_per_second, formatCount),
        column("Steals/s", worker => worker.steals_per_second, formatCount),
        column("Running", worker => wrap(worker.running)),
      ], workers),
      remark(`The shared queues hold ${plural(queued_in_groups, "task")}.`)),
  ]);
}

function connectionsView(data) {
  if (data.servers.length === 0) return card("Connections", remark("This program serves nothing."));
  const tls = ({tls}) => tls ? [tight(tls.version, " ", tls.alpn), tls.peer && small(wrap(tls.peer))] : muted("none");
  return data.servers.map(server => card(
    [server.address, muted([server.name, server.protocol, `${server.open} open of at most ${server.max_conn_num}`,
                            `${server.accepted} accepted`].filter(Boolean).join(" \u00b7 "))],
    tableOr("No connection is open.", [
      column("Peer", connection => tight(connection.peer)),
      ...server.tls ? [column("TLS", tls)] : [],
      column("Age", connection => connection.age, formatSeconds),
      column("Quiet for", connection => connection.tcp?.idle, formatSeconds),
      column("Calls", connection => connection.calls, formatCount),
      column("Received", connection => connection.tcp?.received_bytes, formatBytes),
      column("Sent", connection => connection.tcp?.sent_bytes, formatBytes),
      column("Unread", connection => connection.tcp?.unread_bytes, formatBytes),
      column("Unsent", connection => connection.unsent_bytes, formatBytes),
      column("Round trip", connection => connection.tcp?.round_trip, formatSeconds),
    ], server.connections),
    server.open > server.connections.length && remark(`These are the busiest ${server.connections.length}.`)));
}

function backendsView(data) {
  if (data.clients.length === 0) return card("Backends", remark("This program has no client open."));
  const kinds = {healthy: "good", failing: "warning", unreachable: "bad"};
  return data.clients.map(client => card([client.name, muted(`${client.selector_name} \u00b7 ${client.target}`)],
    tableOr("No backend is known.", [
      column("Address", backend => tight(backend.address)),
      column("Health", backend => pill(kinds[backend.health], backend.health)),
      column("Weight", backend => backend.weight, formatCount),
      column("In flight", backend => backend.in_flight, formatCount),
      column("Latency", backend => backend.latency, formatSeconds),
      column("Failures", backend => backend.failures, formatCount),
      column("Last failure", backend => wrap(backend.last_failure)),
    ], client.backends)));
}

function callsView(data) {
  const outcome = call => [pill(call.code === "OK" ? "good" : "bad", call.code),
                           call.app_code !== 0 && small(`code ${call.app_code}`)];
  const columns = [
    column("Ended", call => tight(new Date(call.unix_milliseconds).toLocaleTimeString([], {hourCycle: "h23"}))),
    column("Method", call => wrap(call.method, small(`${call.side === "client" ? "to" : "from"} ${call.peer}`))),
    column("Took", call => call.duration, formatSeconds),
    column("Outcome", outcome),
    column("Message", call => wrap(call.message, call.trace_id &&
      small(`trace ${call.trace_id}${call.sampled ? "" : " (not recorded)"}`) || null)),
  ];
  return el("div", {class: "halves"},
    card(["Slow calls", muted(`${formatSeconds(data.slow_call_time)} or longer`)],
      tableOr("None so far.", columns, data.calls.filter(call => call.slow))),
    card("Other failed calls", tableOr("None so far.", columns, data.calls.filter(call => !call.slow))));
}

// Whether a function is the framework's or the system's, rather than the application's.
const isLibrary = name => /^(trpc::|std::|absl::|google::|boost::|fmt::|_|lib\w+\.so|start_thread|clone)/.test(name);

function stacksView(data) {
  const frames = names => names.length === 0 ? remark("The stack could not be read in time.") :
    el("pre", {class: "frames"}, names.map(name => el("span", isLibrary(name) ? {class: "muted"} : {}, name)));
  const where = place => place.running ? ` in ${place.running}` : "";
  return [
    el("p", {class: "note row"},
      `${plural(data.waiting_count, "task")} waiting and ${plural(data.stuck.length, "worker")} stuck, ` +
        `as of ${new Date().toLocaleTimeString([], {hourCycle: "h23"})}.`,
      el("button", {class: "push", click: () => refresh()}, "Look again")),
    data.stuck.map(worker => card(
      [pill("bad", "stuck"), ` Worker ${worker.worker}${where(worker)}`,
       muted(`for ${formatSeconds(worker.stuck_for)} \u00b7 ${worker.thread_model}`)], frames(worker.frames),
      remark("In a system call other than a lock's, this may include functions that have returned."))),
    data.waiting.map(place => card(
      [plural(place.count, "task") + where(place),
       muted([`longest ${formatSeconds(place.longest_wait)}`, place.trace_id && `trace ${place.trace_id}`,
              place.thread_model].filter(Boolean).join(" \u00b7 "))], frames(place.frames))),
  ];
}

// Callers above their callees, each as wide as its share of the samples. A click zooms in.
function flameGraph(stacks) {
  const rowHeight = 20;
  const makeNode = (name, parent) => ({name, parent, samples: 0, children: new Map()});
  const root = makeNode("all", null);
  for (const {frames, samples} of stacks) {
    let node = root;
    root.samples += samples;
    for (const name of frames) {
      if (!node.children.has(name)) node.children.set(name, makeNode(name, node));
      node = node.children.get(name);
      node.samples += samples;
    }
  }
  const graph = el("div", {class: "flame"});
  const show = focus => {
    const boxes = [];
    let rows = 0;
    const place = (node, depth, left, width) => {
      const color = node.parent === root ? "c2" : node === root ? "c6" : isLibrary(node.name) ? "c0" : "c1";
      const title = `${node.name}\n${formatShare(node.samples / root.samples)}, ${plural(node.samples, "sample")}`;
      boxes.push(styled(el("div", {class: color, title, click: () => show(node)}, width > 0.025 ? node.name : null),
                        {top: `${depth * rowHeight}px`, left: `${100 * left}%`, width: `${100 * width}%`}));
      rows = Math.max(rows, depth + 1);
    };
    const descend = (node, depth, left) => {
      if (node.samples / focus.samples < 0.002) return;
      place(node, depth, left, node.samples / focus.samples);
      for (const child of [...node.children.values()].sort((a, b) => b.samples - a.samples)) {
        descend(child, depth + 1, left);
        left += child.samples / focus.samples;
      }
    };
    const callers = [];
    for (let node = focus.parent; node; node = node.parent) callers.unshift(node);
    callers.forEach((node, depth) => place(node, depth, 0, 1));
    descend(focus, callers.length, 0);
    styled(graph, {height: `${rows * rowHeight}px`}).replaceChildren(...boxes);
  };
  show(root);
  return graph;
}

function profileResult({stacks, seconds, seconds_per_sample, lost_samples}) {
  const total = sum(stacks, stack => stack.samples);
  if (total === 0) return card("Profile", remark("The process used almost no CPU in that time."));
  const functions = new Map();
  for (const {frames, samples} of stacks) {
    for (const name of new Set(frames.slice(1))) {
      const entry = functions.get(name) ?? functions.set(name, {name, own: 0, all: 0}).get(name);
      entry.all += samples;
      if (name === frames.at(-1)) entry.own += samples;
    }
  }
  const cores = (total * seconds_per_sample / seconds).toFixed(2);
  const lost = lost_samples > 0 ? `, ${lost_samples} lost` : "";
  return [
    card(["Flame graph", muted(`${plural(total, "sample")}${lost} in ${formatSeconds(seconds)}, or ${cores} cores. ` +
                               "Click a box to zoom.")], flameGraph(stacks)),
    card("Functions", table([
      column("Function", entry => wrap(el("code", {}, entry.name))),
      column("Itself", entry => meter(entry.own / total)),
      column("With what it calls", entry => entry.all / total, formatShare),
    ], [...functions.values()].filter(entry => entry.own > 0).sort((a, b) => b.own - a.own).slice(0, 20))),
  ];
}

const profiling = {seconds: 5, running: false, result: null};

function profileView() {
  const record = () => act(async () => {
    profiling.running = true;
    refresh();
    try {
      profiling.result = await api(`api/profile?seconds=${profiling.seconds}`, {method: "POST"});
    } finally {
      profiling.running = false;
    }
  });
  const option = seconds =>
    el("option", {value: seconds, ...seconds === profiling.seconds && {selected: ""}}, `${seconds} s`);
  return [
    card("CPU profile", el("div", {class: "row"},
      el("select", {"aria-label": "Length", change: event => profiling.seconds = Number(event.target.value)},
        [1, 5, 10, 30, 60].map(option)),
      el("button", {id: "record", class: "primary", click: record, ...profiling.running && {disabled: ""}},
        profiling.running ? "Recording\u2026" : "Record"),
      muted("Samples every thread of the process while it goes on serving."))),
    profiling.result && profileResult(profiling.result),
  ];
}

function configView(data) {
  const keys = (title, names) => names.length > 0 && remark(`${title}: ${names.join(", ")}.`);
  return card(["Configuration", muted("as it was read, with defaults filled in and secrets hidden")],
    el("pre", {}, data.yaml), keys("Accepted with no effect", data.ineffective_keys),
    keys("The application's own, and not shown", data.application_keys));
}

function logView(data) {
  const set = level => act(() => api("api/log", {method: "PUT", body: JSON.stringify({level})}));
  return card("Log level",
    el("div", {class: "row"}, data.levels.map(level =>
      el("button", {id: `level-${level}`, "aria-pressed": level === data.level, click: () => set(level)}, level))),
    remark("A change holds until the process ends."));
}

// `live` ones are fetched every second. `path` and `draw` get what follows the view's name in the address.
const VIEWS = {
  methods: {title: "Methods", live: true, path: id => `api/methods${id ? `?id=${Number(id)}` : ""}`, draw: methodsView},
  workers: {title: "Workers", live: true, path: () => "api/workers", draw: workersView},
  connections: {title: "Connections", live: true, path: () => "api/connections", draw: connectionsView},
  backends: {title: "Backends", live: true, path: () => "api/backends", draw: backendsView},
  calls: {title: "Slow and failed", live: true, path: () => "api/calls", draw: callsView},
  stacks: {title: "Stacks", path: () => "api/stacks", draw: stacksView},
  profile: {title: "Profile", path: () => null, draw: profileView},
  config: {title: "Config", path: () => "api/config", draw: configView},
  log: {title: "Log", path: () => "api/log", draw: logView},
};
)js";

}  // namespace trpc::internal
