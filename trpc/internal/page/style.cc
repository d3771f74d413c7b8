#include "trpc/internal/page/kit.h"

namespace trpc::internal {

constexpr std::string_view kPageStyle = R"css(
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --ink: #1b2130; --muted: #5f6878; --line: #e2e5eb;
  --good: #14804a; --warning: #b26a00; --bad: #c9302c;
  --c0: #2563eb; --c1: #e8710a; --c2: #0d9470; --c3: #b83fb5;
  --c4: #0aa2c9; --c5: #8a6d1d; --c6: #6b7280; --c7: #dc3545;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #11141a; --card: #1a1f28; --ink: #e5e9f0; --muted: #98a2b3; --line: #2c3440;
    --good: #4ccb8a; --warning: #f0b04a; --bad: #ff7b72;
    --c0: #6ea0ff; --c1: #ffa14f; --c2: #3ecf9e; --c3: #e084dd;
    --c4: #55d0f0; --c5: #d3b95e; --c6: #9ca3af; --c7: #ff7b72;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 1200px; margin: 0 auto; padding: 24px; background: var(--page); color: var(--ink);
  font: 14px/1.5 system-ui, "Liberation Sans", sans-serif; overflow-wrap: anywhere;
}
h1 { margin: 0; font-size: 24px; }
h2 { margin: 0 0 10px; font-size: 15px; }
a { color: var(--c0); }
pre, code { font: 13px/1.5 ui-monospace, "DejaVu Sans Mono", monospace; }
pre { margin: 0; padding: 12px; border-radius: 6px; background: var(--page); overflow-x: auto; }
.muted { color: var(--muted); }

.card, .tile, .note { min-width: 0; border: 1px solid var(--line); border-radius: 10px; background: var(--card); }
.card { margin-top: 14px; padding: 16px 18px; }
.grid { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); column-gap: 14px; }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 14px; margin-top: 14px; }
.tile { padding: 12px 18px; color: var(--muted); }
.tile b { display: block; color: var(--ink); font-size: 23px; font-variant-numeric: tabular-nums; }
.note { margin: 14px 0 0; padding: 10px 16px; border-left: 4px solid var(--c0); }
.note.good { border-left-color: var(--good); }
.note.warning { border-left-color: var(--warning); }
.note.bad { border-left-color: var(--bad); }

.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 6px 10px; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--muted); font-size: 12px; white-space: nowrap; }
tbody tr:last-child td { border-bottom: 0; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }

.chart { position: relative; }
.chart svg { display: block; width: 100%; }
.chart text { fill: var(--muted); font-size: 11.5px; }
.chart .gridline { stroke: var(--line); }
.chart .rule { stroke: var(--bad); stroke-dasharray: 5 4; }
.chart text.rule { fill: var(--bad); stroke: none; }
.chart .cursor { stroke: var(--muted); }
.chart path { fill: none; stroke: var(--color); stroke-width: 2; stroke-linejoin: round; }
.chart path.lap1 { stroke-dasharray: 6 3; }
.chart circle { fill: var(--color); }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin-top: 4px; font-size: 12.5px; }
.key::before {
  content: ""; display: inline-block; width: 14px; margin-right: 6px; border-top: 3px solid var(--color);
  vertical-align: middle;
}
.key.lap1::before { border-top-style: dotted; }
.tip {
  position: absolute; top: 8px; right: 16px; max-width: 45%; padding: 6px 10px; border: 1px solid var(--line);
  border-radius: 6px; background: var(--card); box-shadow: 0 2px 8px #0003; font-size: 12px; pointer-events: none;
}
.tip.left { right: auto; left: 72px; }
.c0 { --color: var(--c0); } .c1 { --color: var(--c1); } .c2 { --color: var(--c2); } .c3 { --color: var(--c3); }
.c4 { --color: var(--c4); } .c5 { --color: var(--c5); } .c6 { --color: var(--c6); } .c7 { --color: var(--c7); }
)css";

}  // namespace trpc::internal
