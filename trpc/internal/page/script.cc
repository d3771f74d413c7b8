#include "trpc/internal/page/kit.h"

namespace trpc::internal {

constexpr std::string_view kPageScript = R"js(
"use strict";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

// A child is a node, text, an array of children, or null or false for none. An attribute that is a function listens
// for the event of its name.
const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svgEl = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const card = (title, ...children) => el("section", {class: "card"}, el("h2", {}, title), children);
const tile = (label, value) => el("div", {class: "tile"}, label, el("b", {}, value));

// A column is {title, cell: row => child} and, if it holds numbers, {format: number => text}.
function table(columns, rows) {
  const attributes = column => column.format ? {class: "number"} : {};
  const cell = (column, value) => el("td", attributes(column), column.format ? column.format(value) : value);
  return el("div", {class: "table"}, el("table", {},
    el("thead", {}, el("tr", {}, columns.map(column => el("th", attributes(column), column.title)))),
    el("tbody", {}, rows.map(row => el("tr", {}, columns.map(column => cell(column, column.cell(row))))))));
}

// To three figures, in the largest of the units that fits. Each is 1,000 of the one before.
function formatScaled(value, units) {
  if (value == null) return "\u2013";
  const rounded = Number(value.toPrecision(3));
  const step = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log10(Math.abs(rounded)) / 3)));
  return Number((rounded / 1000 ** step).toPrecision(3)) + units[step];
}
const formatCount = value => formatScaled(value, ["", "k", "M", "G"]);
const formatMicros = value => value === 0 ? "0" : formatScaled(value, [" \u00b5s", " ms", " s"]);

function linearTicks(low, high) {
  if (high <= low) high = low + 1;
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find(multiple => (high - low) / (power * multiple) <= 6);
  const first = Math.floor(low / step + 1e-9);
  return Array.from({length: Math.ceil(high / step - 1e-9) - first + 1}, (_, i) => (first + i) * step);
}

function logTicks(low, high) {
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high) + 1; ++power) {
    for (const multiple of high / low > 100 ? [1] : [1, 2, 5]) ticks.push(multiple * 10 ** power);
  }
  const first = Math.max(0, ticks.findLastIndex(tick => tick <= low));
  return ticks.slice(first, Math.max(first + 1, ticks.findIndex(tick => tick >= high)) + 1);
}

// Maps `values` onto the pixels from `start` to `end`.
function makeAxis(options, values, start, end) {
  if (values.length === 0) values = [1];
  const low = options.min ?? values.reduce((a, b) => Math.min(a, b), options.log ? Infinity : 0);
  const high = options.max ?? values.reduce((a, b) => Math.max(a, b), options.reach ?? -Infinity);
  const ticks = options.ticks ?? (options.log ? logTicks : linearTicks)(low, high);
  const warp = options.log ? Math.log10 : value => value;
  const [from, to] = [options.min ?? ticks[0], options.max ?? ticks.at(-1)];
  return {
    ticks: ticks.filter(tick => tick >= from && tick <= to),
    format: options.format ?? formatCount,
    at: value => start + (end - start) * (warp(value) - warp(from)) / (warp(to) - warp(from) || 1),
  };
}

// A line chart that shows its values under the pointer.
//   series  [{name, points: [[x, y], ...], color}]. A y of null is a gap. `color`, from 0, defaults to the position.
//   x, y    {label, format, log, min, max, reach, ticks}, all optional. The axis goes at least as far as `reach`.
//   rules   [{y, label}]: dashed levels, such as a goal
//   dots    whether to mark every point
//   title   for screen readers, in place of the labels
function chart({series, x = {}, y = {}, rules = [], dots = false, title, width = 540, height = 270}) {
  const [left, right, top, bottom] = [62, width - 22, y.label ? 24 : 8, height - (x.label ? 40 : 24)];
  const drawable = point => point != null && point[1] != null && !(y.log && point[1] <= 0) && !(x.log && point[0] <= 0);
  const points = series.flatMap(line => line.points.filter(drawable));
  const across = makeAxis(x, points.map(point => point[0]), left, right);
  const up = makeAxis(y, points.map(point => point[1]).concat(rules.map(rule => rule.y)), bottom, top);
  const look = (line, index) => `c${(line.color ?? index) % 8} lap${Math.floor((line.color ?? index) / 8) % 2}`;
  const text = (px, py, anchor, words, extra) => svgEl("text", {x: px, y: py, "text-anchor": anchor, ...extra}, words);
  const level = (value, name) => svgEl("line", {class: name, x1: left, x2: right, y1: up.at(value), y2: up.at(value)});

  const draw = (line, index) => {
    const joined = i => drawable(line.points[i - 1]);
    const steps = line.points.map((point, i) =>
      drawable(point) ? `${joined(i) ? "L" : "M"}${across.at(point[0]).toFixed(1)} ${up.at(point[1]).toFixed(1)}` : "");
    const marked = line.points.filter((point, i) => drawable(point) && (dots || !(joined(i) || joined(i + 2))));
    return [svgEl("path", {class: look(line, index), d: steps.join("")}),
            marked.map(([px, py]) =>
              svgEl("circle", {class: look(line, index), cx: across.at(px), cy: up.at(py), r: 3}))];
  };

  const cursor = svgEl("line", {class: "cursor", y1: top, y2: bottom, visibility: "hidden"});
  const tip = el("div", {class: "tip", hidden: ""});
  const show = visible => {
    tip.hidden = !visible;
    cursor.setAttribute("visibility", visible ? "visible" : "hidden");
  };
  const hover = event => {
    if (points.length === 0) return;
    const box = event.currentTarget.getBoundingClientRect();
    const pointer = (event.clientX - box.left) * width / box.width;
    const distance = point => Math.abs(across.at(point[0]) - pointer);
    const [nearest] = points.reduce((best, point) => distance(point) < distance(best) ? point : best);
    fill(cursor, {x1: across.at(nearest), x2: across.at(nearest)}, []);
    tip.replaceChildren(el("b", {}, across.format(nearest)), ...series.flatMap((line, index) =>
      line.points.filter(point => point[0] === nearest && drawable(point)).slice(0, 1).map(point =>
        el("div", {class: `key ${look(line, index)}`}, `${line.name}: ${up.format(point[1])}`))));
    tip.classList.toggle("left", pointer > width / 2);
    show(true);
  };

  return el("div", {class: "chart"},
    svgEl("svg", {viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title ?? `${y.label} by ${x.label}`,
                  pointermove: hover, pointerleave: () => show(false)},
      up.ticks.map(tick => [level(tick, "gridline"), text(left - 8, up.at(tick) + 4, "end", up.format(tick))]),
      across.ticks.map(tick => text(across.at(tick), bottom + 17, "middle", across.format(tick))),
      text(left, 11, "start", y.label), text((left + right) / 2, height - 4, "middle", x.label),
      rules.map(rule =>
        [level(rule.y, "rule"), text(left + 4, up.at(rule.y) - 5, "start", rule.label, {class: "rule"})]),
      cursor, series.map(draw)),
    el("div", {class: "legend"},
      series.map((line, index) => el("span", {class: `key ${look(line, index)}`}, line.name))),
    tip);
}
)js";

}  // namespace trpc::internal
