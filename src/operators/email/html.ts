/** Markup whose values have been escaped. */
export class Html {
  constructor(readonly markup: string) {}
}

/**
 * Markup for an e-mail. Each value is escaped, unless `html` made it; an array gives its items in a row.
 *
 * @example
 * html`<ul>${rows.map((row) => html`<li>${row.name}</li>`)}</ul>`;
 */
export function html(pieces: TemplateStringsArray, ...values: unknown[]): Html {
  return new Html(String.raw({ raw: pieces }, ...values.map(render)));
}

function render(value: unknown): string {
  if (value instanceof Html) return value.markup;
  if (Array.isArray(value)) return value.map(render).join("");
  return String(value ?? "").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
