import { type Html, html } from "millrace/operators";

export function table(headings: string[], rows: unknown[][]): Html {
  return html`<div class="scrolls"><table>
    <thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>
    <tbody>${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}
