#include "dt2/report/html.hpp"

namespace dt2::html {

// Each class of data sets --mark, which its bars, lines and keys are painted with. Print is always light.
std::string_view style_sheet() {
  return R"css(
:root { color-scheme: light; --page: #f4f5f7; --card: #fff; --text: #1a2230; --faint: #5b6677; --rule: #e2e5ea;
  --accent: #2160d4; --before: #9ba5b4; --second: #c75c0e; --head: #17408b; --middle: #4a86e0; --tail: #9cc0f3;
  --caution: #fdf3dc }
@media screen and (prefers-color-scheme: dark) {
  :root { color-scheme: dark; --page: #0f131a; --card: #181e28; --text: #e6eaf0; --faint: #9ba6b6; --rule: #2b3442;
    --accent: #6ea8ff; --before: #6b778a; --second: #f5a054; --head: #b5d2ff; --middle: #5f9bf0; --tail: #3563ab;
    --caution: #3a3017 }
}
* { box-sizing: border-box; print-color-adjust: exact }
body { margin: 0 auto; max-width: 1180px; padding: 32px 24px; background: var(--page); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
main { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px }
h1 { margin: 0; font-size: 30px; line-height: 1.2; letter-spacing: -.02em }
h2 { margin: 0; font-size: 18px; letter-spacing: -.01em }
h3 { margin: 0 0 6px; font-size: 14px }
h3 span, small { color: var(--faint); font-size: 13px; font-weight: 400 }
p { margin: 6px 0 0 }
.kind { margin: 0 0 2px; color: var(--accent); font-size: 13px; font-weight: 600; letter-spacing: .06em;
  text-transform: uppercase }
.lead, summary { color: var(--faint); font-size: 13.5px }
.lead { margin: 2px 0 16px }
.note { padding: 6px 12px; border-radius: 6px; background: var(--caution); font-size: 13.5px }
summary { margin-top: 6px; cursor: pointer }
section, .tiles > div { padding: 20px 22px; border: 1px solid var(--rule); border-radius: 10px;
  background: var(--card) }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(300px, 100%), 1fr)); gap: 20px 32px }
main > .columns { grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)); gap: 16px }
.columns > * { min-width: 0 }
.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); gap: 16px; margin: 0 }
.tiles > div { padding: 14px 18px }
dt { color: var(--faint); font-size: 13px }
dd { margin: 0 }
.tiles dd b { display: block; font-size: 32px; line-height: 1.25; letter-spacing: -.02em }
.settings { display: grid; grid-template-columns: repeat(auto-fill, minmax(130px, 1fr)); gap: 10px 20px; margin: 0 }

table { width: 100%; border-collapse: collapse; font-size: 13.5px }
th, td { padding: 4px 0 4px 10px; border-top: 1px solid var(--rule); font-weight: 400; text-align: right;
  white-space: nowrap }
thead th { border: 0; color: var(--faint); font-size: 12px }
tr > :first-child { padding-left: 0; text-align: left }
.name { width: 32%; text-align: left; white-space: normal; unicode-bidi: isolate }
.bars { width: 22% }
.confusions .name { width: 28% }
.recalls td:not(.bars) { width: 3.6em }
.recalls .name { width: 34% }
.dim { color: var(--faint) }
.scores { max-width: 720px }
.scores tbody th { font-weight: 600 }
.scores .meaning { padding-left: 16px; color: var(--faint); font-size: 12.5px; text-align: left; white-space: normal }
.scores small { display: block; font-size: 11px }

.after { --mark: var(--accent) } .before { --mark: var(--before) } .second { --mark: var(--second) }
.head { --mark: var(--head) } .middle { --mark: var(--middle) } .tail { --mark: var(--tail) }
.key { margin-right: 12px; white-space: nowrap }
.key::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 5px; border-radius: 50%;
  background: var(--mark) }
.bar { display: block; width: 100%; height: 7px; margin: 2px 0; fill: var(--mark) }
.chart { display: block; width: 100%; max-width: 600px; font-size: 12px }
.chart text { fill: var(--faint) }
.chart .grid { stroke: var(--rule) }
.chart .line { fill: none; stroke: var(--mark); stroke-width: 2; stroke-linejoin: round }
.chart .area, .chart circle { fill: var(--mark) }
.chart .callout { fill: var(--text); font-weight: 600; stroke: var(--card); stroke-width: 4; paint-order: stroke }
figure { margin: 0 0 16px }
.drawing { overflow-x: auto; border: 1px solid var(--rule); border-radius: 8px; background: #fff }
.drawing > svg { display: block; margin: auto }

@media screen and (max-width: 600px) {
  body { padding: 20px 10px }
  section { padding: 16px 14px }
  .chart { font-size: 15px }
  .drawing > svg { min-width: 720px }
  #examples .lead::after { content: " Swipe a picture sideways for its graph." }
}
@media print {
  body { padding: 0; background: none; zoom: .66 }
  section:not(#before-after, #per-class, #examples), figure, tr { break-inside: avoid }
  h2, h3, .lead { break-after: avoid }
  main { display: block }
  main > * { margin-bottom: 16px !important }
}
)css";
}

}  // namespace dt2::html
