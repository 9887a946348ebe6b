import { html } from "millrace/operators";

export const STYLE = html`<style>
  :root { --ink: #17212f; --faint: #5d6b7e; --rule: #e3e8ef; --page: #f4f6f9; --first: #1c5fc4; --second: #d97a16; }
  * { box-sizing: border-box; }
  body { max-width: 1060px; margin: 0 auto; padding: 28px 16px; background: var(--page); color: var(--ink);
    font: 15px/1.5 system-ui, "Segoe UI", Helvetica, Arial, sans-serif; font-variant-numeric: tabular-nums; }
  h1 { margin: 0 0 18px; font-size: 28px; letter-spacing: -0.02em; }
  h2 { margin: 0 0 16px; font-size: 22px; overflow-wrap: anywhere; }
  h3 { margin: 28px 0 10px; font-size: 16px; }
  small { margin-left: 8px; color: var(--faint); font-size: 14px; font-weight: 400; letter-spacing: 0; }
  section { margin-bottom: 20px; padding: 24px 28px; border: 1px solid var(--rule); border-radius: 12px; background: #fff; }
  .failed { border-color: #efb6b0; background: #fff6f5; overflow-wrap: anywhere; }
  .failed p { margin: 6px 0; white-space: pre-line; }
  .cards, .halves { display: grid; gap: 0 32px; grid-template-columns: repeat(auto-fit, minmax(250px, 1fr)); }
  .cards { gap: 12px; }
  .card { display: grid; padding: 14px 18px; border-radius: 10px; background: var(--page); }
  .card strong { font-size: 21px; letter-spacing: -0.02em; }
  .card span, .note { color: var(--faint); font-size: 13px; }
  .note { margin: 8px 0 0; }
  figure { margin: 22px 0 0; }
  figcaption { margin-bottom: 4px; font-size: 14px; }
  .key { margin-left: 16px; color: var(--faint); font-size: 13px; white-space: nowrap; }
  .key::before { content: ""; display: inline-block; width: 14px; height: 3px; margin-right: 6px; background: var(--colour);
    vertical-align: middle; }
  .key.band::before { height: 10px; }
  .first { --colour: var(--first); }
  .second { --colour: var(--second); }
  .band { --colour: #1c5fc41c; fill: var(--colour); }
  svg { display: block; width: 100%; }
  text { fill: var(--faint); font-size: 12px; }
  polyline { fill: none; stroke: var(--colour); stroke-width: 1.6; stroke-linejoin: round; }
  .grid { stroke: var(--rule); }
  .scrolls { overflow-x: auto; }
  table { width: 100%; border-collapse: collapse; font-size: 14px; }
  th, td { padding: 6px 14px 6px 0; border-bottom: 1px solid var(--rule); text-align: left; }
  td { white-space: nowrap; }
  td .note { margin: 0; min-width: 180px; white-space: normal; }
  th { color: var(--faint); font-size: 13px; font-weight: 600; }
  .verdict { margin: 0 0 10px; padding: 9px 14px; border-radius: 8px; background: #fdf3dc; color: #6b4a00; }
  .tag { padding: 2px 9px; border-radius: 10px; background: #edf0f4; color: #465365; font-size: 12px; white-space: nowrap; }
  .better { background: #e0f4e7; color: #14603a; }
  .worse { background: #fde7e4; color: #992a1e; }
  .bar { display: inline-block; height: 9px; margin-right: 4px; border-radius: 2px; background: var(--first); }
</style>`;
