// Draws the JSON of a run, a sweep or a contest.

#include "trpc/ctl/report/output.h"

namespace trpc::ctl {

constexpr std::string_view kReportStyle = R"css(
header p { margin: 2px 0 0; }
.verdict { font-size: 16px; }
.bar { display: block; width: 240px; height: 20px; }
.bar rect { fill: var(--color); }
.bar line { stroke: var(--ink); stroke-width: 1.5; }
.name { white-space: nowrap; }
.met { color: var(--good); }
.missed { color: var(--bad); }
.picker { margin: 26px 0 0; font-size: 18px; }
select { margin-left: 8px; padding: 3px 6px; font: inherit; }
)css";

constexpr std::string_view kReportScript = R"js(
const PERCENTILES = [["p50", "p50"], ["p90", "p90"], ["p99", "p99"], ["p99.9", "p999"]];
const LATENCY = {label: "latency", format: formatMicros, log: true};
const LOAD = {label: "calls a second"};
const TIME = {label: "seconds", format: value => String(Number(value.toPrecision(4)))};

const whole = value => value == null ? "\u2013" : Math.round(value).toLocaleString("en-US");
const note = (kind, text) => text && el("p", {class: `note ${kind}`}, text);
const header = (...lines) =>
  el("header", {}, el("h1", {}, document.title), lines.map(line => el("p", {class: "muted"}, line)));
const grid = (...cards) => el("div", {class: "grid"}, cards);
const latencyColumns = [["mean", "mean"], ...PERCENTILES, ["max", "max"]].map(
  ([title, key]) => ({title, format: formatMicros, cell: row => row.latency_us[key]}));
const goalRules = (DATA.slo ?? []).map(limit => ({y: limit.latency_us, label: `goal for ${limit.name}`}));
const overTime = (run, key) => run.series.map(interval => [interval.seconds, interval[key]]);

// Each line is {name, points}, where a point is N and the latency that 1 call in N exceeds.
function percentileChart(series) {
  const farthest = Math.max(10, ...series.map(line => line.points.at(-1)?.[0] ?? 1));
  const ticks = [2, ...Array.from({length: Math.floor(Math.log10(farthest) + 1e-9)}, (_, i) => 10 ** (i + 1))];
  const format = oneIn => "p" + Number((100 - 100 / oneIn).toFixed(Math.max(0, Math.ceil(Math.log10(oneIn)) - 1)));
  return chart({series, x: {label: "percentile", log: true, min: 1, max: farthest, ticks, format}, y: LATENCY});
}

// A single run has only its own ups and downs to show.
function intervalsAgainstLoad(run) {
  const apart = key => run.series.flatMap(interval => [[interval.succeeded_per_second, interval[key]], [0, null]]);
  const series = ["p50", "p99"].map(name => ({name, points: apart(`${name}_us`)}));
  return card("Latency against load, a dot for each interval", chart({series, x: LOAD, y: LATENCY}));
}

function runDetails(run, ...firstCards) {
  const perSecond = count => formatCount(count / (run.seconds || 1));
  const mixed = run.methods.length > 1;
  const throughput = [{name: "succeeded", points: overTime(run, "succeeded_per_second"), color: 2}];
  if (run.failed > 0) throughput.push({name: "failed", points: overTime(run, "failed_per_second"), color: 7});
  return [
    note("warning", run.generator.limit),
    note("bad", run.connections_lost > 0 && `${run.connections_lost} of the ${run.connections} connections were lost.`),
    el("div", {class: "tiles"},
      tile("calls a second", whole(run.calls_per_second)),
      run.messages_received + run.messages_sent > 0 &&
        tile("messages/s out, in", `${perSecond(run.messages_sent)}, ${perSecond(run.messages_received)}`),
      tile("p50", formatMicros(run.latency_us.p50)), tile("p99", formatMicros(run.latency_us.p99)),
      tile("p99.9", formatMicros(run.latency_us.p999)), tile("failed", whole(run.failed))),
    grid(firstCards,
      card("Latency by percentile", percentileChart([{name: "all calls", points: run.curve},
        ...(mixed ? run.methods.map(kind => ({name: kind.name, points: kind.curve})) : [])]
        .filter(line => line.points.length > 0))),
      card("Latency over time", chart({x: TIME, y: LATENCY, rules: goalRules,
        series: ["p50", "p99", "max"].map(name => ({name, points: overTime(run, `${name}_us`)}))})),
      card("Throughput over time", chart({series: throughput, x: TIME, y: LOAD}))),
    card("Calls", table([
      {title: "name", cell: kind => kind.name},
      {title: "succeeded", format: whole, cell: kind => kind.succeeded},
      {title: "failed", format: whole, cell: kind => kind.failed}, ...latencyColumns], run.methods)),
    run.errors.length > 0 && card("Errors", table([
      {title: "count", format: whole, cell: error => error.count},
      {title: "code", cell: error => el("span", {class: "name"}, error.code)},
      {title: "ret", format: String, cell: error => error.ret},
      {title: "func_ret", format: String, cell: error => error.func_ret},
      {title: "first message", cell: error => error.first_message}], run.errors)),
  ];
}

function runPage(run) {
  const pace = run.rate > 0 ? `${whole(run.rate)} calls a second` : `${run.in_flight} in flight on each`;
  return [header(`${run.target}: ${run.load}, ${pace}`), runDetails(run, intervalsAgainstLoad(run))];
}

function sweepPage({runs, slo, highest_rate, verdict, notes}) {
  const load = {...LOAD, label: "calls a second offered", log: runs.at(-1).rate > 20 * runs[0].rate};
  const againstLoad = () => card("Latency against load", chart({x: load, y: LATENCY, rules: goalRules, dots: true,
    series: PERCENTILES.map(([name, key]) => ({name, points: runs.map(run => [run.rate, run.latency_us[key]])}))}));
  const served = card("Throughput against load", chart({x: load, y: {label: "calls a second served", log: load.log},
    dots: true, series: [{name: "succeeded", color: 2, points: runs.map(run => [run.rate, run.calls_per_second])}]}));
  const goal = run => el("span", {class: run.missed ? "missed" : "met"}, run.missed ?? "met");

  const details = el("div");
  const picker = el("select", {"aria-label": "rate", change: () => show()},
    runs.map(run => el("option", {}, `${whole(run.rate)} calls a second`)));
  const show = () => details.replaceChildren(el("div", {}, runDetails(runs[picker.selectedIndex],
    intervalsAgainstLoad(runs[picker.selectedIndex]))));
  picker.selectedIndex = Math.max(0, runs.findIndex(run => run.rate === (highest_rate ?? runs.at(-1).rate)));
  show();
  return [
    header(`${runs[0].target}: ${runs[0].load}`),
    note(`verdict ${highest_rate ? "good" : "bad"}`, verdict), notes.map(text => note("warning", text)),
    grid(againstLoad(), served),
    card("Runs", table([
      {title: "offered/s", format: whole, cell: run => run.rate},
      {title: "served/s", format: whole, cell: run => run.calls_per_second},
      {title: "failed", format: whole, cell: run => run.failed}, ...latencyColumns,
      ...(slo ? [{title: "goal", cell: goal}] : [])], runs)),
    el("h2", {class: "picker"}, "The run at", picker), details,
  ];
}

function rankingTable({candidates, ranked_by, latency_at, recommended}) {
  const byLatency = ranked_by === "p99_us";
  const format = byLatency ? formatMicros : whole;
  const rounds = candidate => candidate[ranked_by]?.rounds ?? [];
  const [least, most] = [Math.min, Math.max].map(pick => pick(...candidates.flatMap(rounds)));
  // Latencies differ by orders of magnitude, so their bars are on a log scale.
  const at = value =>
    238 * (byLatency ? Math.log(2 * value / least) / Math.log(2 * most / least) : value / (most || 1));
  const bar = candidate => {
    if (rounds(candidate).length === 0) return null;
    const [low, high] = [Math.min, Math.max].map(pick => at(pick(...rounds(candidate))));
    const color = candidate.name === recommended ? 2 : candidate.sound ? 0 : 6;
    return svgEl("svg", {class: `bar c${color}`, viewBox: "0 0 240 20"},
      svgEl("rect", {y: 2, height: 16, rx: 3, width: at(candidate[ranked_by].median)}),
      svgEl("line", {x1: low, x2: high, y1: 10, y2: 10}),
      rounds(candidate).map(value => svgEl("line", {x1: at(value), x2: at(value), y1: 6, y2: 14})));
  };
  const spread = values =>
    values.length ? `${format(Math.min(...values))} to ${format(Math.max(...values))}` : "\u2013";
  const tails = latency_at == null ? [] : byLatency ? ["p50", "p95"] : ["p50", "p95", "p99"];
  return table([
    {title: "", format: String, cell: candidate => candidates.indexOf(candidate) + 1},
    {title: "candidate", cell: ({name}) => el(name === recommended ? "b" : "span", {class: "name"}, name)},
    {title: byLatency ? "p99" : "calls/s", format, cell: candidate => candidate[ranked_by]?.median},
    {title: `a mark for each round${byLatency ? ", on a log scale" : ""}`, cell: bar},
    {title: "spread", format: spread, cell: rounds},
    ...tails.map(title => ({title, format: formatMicros, cell: candidate => candidate[`${title}_us`]?.median})),
    {title: "", cell: candidate => el("span", {class: candidate.sound ? "muted" : "missed"}, candidate.remark)},
  ], candidates);
}

function contestPage(contest) {
  const {leaders, latency_at} = contest;
  // Of a mix, the commonest kind: a rare slow one would look the same on every model.
  const main = run => run.methods.reduce((best, kind) => kind.weight > best.weight ? kind : best);
  const sample = leaders.flatMap(leader => leader.typical ?? leader.runs)[0];
  const ofMain = sample?.methods.length > 1 ? ` of \u201c${main(sample).name}\u201d` : "";
  const at = latency_at == null ? "at each one's highest rate" : `at ${whole(latency_at)} calls a second`;
  const lines = points => leaders.map(leader => ({name: leader.name, points: points(leader) ?? []}));
  return [
    header(contest.load, contest.basis),
    note("verdict good", contest.verdict),
    card("Ranking", rankingTable(contest)),
    contest.notes.map(text => note("warning", text)),
    grid(
      card(`p99${ofMain} against load, for the best of each model`, chart({x: LOAD, y: LATENCY, dots: true,
        series: lines(leader => leader.runs.map(run => [run.rate, main(run).latency_us.p99]))})),
      card(`Latency${ofMain} by percentile, ${at}`,
        percentileChart(lines(leader => leader.typical && main(leader.typical).curve))),
      card(`p99 of all calls over time, ${at}`, chart({x: TIME, y: LATENCY,
        series: lines(leader => leader.typical && overTime(leader.typical, "p99_us"))})),
      card("For your config", el("pre", {}, contest.threadmodel))),
  ];
}

document.body.append(el("main", {}, (DATA.candidates ? contestPage : DATA.runs ? sweepPage : runPage)(DATA)));
)js";

}  // namespace trpc::ctl
