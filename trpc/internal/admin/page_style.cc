#include "trpc/internal/admin/admin_page.h"

namespace trpc::internal {

constexpr std::string_view kAdminStyle = R"css(
[hidden] { display: none !important; }
header { display: flex; align-items: center; gap: 14px; }
header button { flex: none; }
header a { display: flex; }
.push { margin-left: auto; }
nav { display: flex; flex-wrap: wrap; align-items: center; margin-top: 14px; border-bottom: 1px solid var(--line); }
nav a { margin-bottom: -1px; padding: 8px 14px; border-bottom: 2px solid transparent; color: var(--muted); }
a { text-decoration: none; }
a:hover { color: var(--ink); }
nav a[aria-current] { border-color: var(--c0); color: var(--ink); font-weight: 600; }
main.stale { opacity: 0.45; }
h2 .muted { margin-left: 10px; font-size: 13px; font-weight: 400; }
h3 { margin: 24px 0 0; font-size: 17px; }
p { margin: 0; }
.card > p + *, .card > * + p, .card > pre + * { margin-top: 10px; }
.grid.three { grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr)); }
.legend.shared { margin: 10px 4px 0; }
.three .chart .legend:has(> :only-child), .shares-legend .chart .legend { display: none; }
.three .tip { z-index: 1; max-width: 70%; }
.table { max-height: 640px; }
th { position: sticky; top: 0; background: var(--card); }
.halves .table { max-height: 340px; }
td { overflow-wrap: normal; }
.wrap { display: inline-block; min-width: 16em; overflow-wrap: anywhere; }
.tight { white-space: nowrap; }
.small { display: block; color: var(--muted); font-size: 12px; }
.alarm { color: var(--bad); }

button, input, select {
  padding: 5px 12px; border: 1px solid var(--line); border-radius: 6px; background: var(--card); color: inherit;
  font: inherit;
}
button { cursor: pointer; }
button:hover { border-color: var(--c0); }
button.primary, button[aria-pressed=true] { border-color: var(--c0); background: var(--c0); color: var(--card); }
button:disabled { opacity: 0.5; cursor: default; }
.row { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; }

.pill {
  --color: var(--muted); display: inline-block; padding: 0 9px; border-radius: 10px; color: var(--color);
  background: color-mix(in srgb, var(--color) 13%, transparent); font-size: 12px; font-weight: 600; white-space: nowrap;
}
.pill.good { --color: var(--good); }
.pill.warning { --color: var(--warning); }
.pill.bad { --color: var(--bad); }
.meter {
  display: inline-block; width: 90px; height: 8px; margin-right: 8px; border-radius: 4px; background: var(--line);
}
.meter i { display: block; height: 100%; border-radius: 4px; background: var(--c0); }
.meter.full i { background: var(--warning); }

.frames span { display: block; }
.flame { position: relative; overflow: hidden; }
.flame div {
  position: absolute; height: 19px; border-right: 1px solid var(--card); border-radius: 3px; overflow: hidden;
  background: color-mix(in srgb, var(--color) 32%, var(--card)); font-size: 11.5px; line-height: 19px;
  text-indent: 4px; text-overflow: ellipsis; white-space: nowrap; cursor: pointer;
}
.flame div:hover { background: color-mix(in srgb, var(--color) 55%, var(--card)); }
)css";

}  // namespace trpc::internal
