// Imports nothing, so that browsers can use it too.

const MARK = `raw-${Math.random().toString(36).slice(2)}-${Math.random().toString(36).slice(2)}-`;
const PLACES = new RegExp(`"${MARK}(\\d+)"`, "g");
let texts: string[] = [];

/** Valid JSON that `toJson` writes as it stands, so that big integers and `1.0` keep their spelling. */
export function rawJson<T = Record<string, unknown>>(text: string): T {
  return { toJSON: () => `${MARK}${texts.push(text) - 1}` } as T;
}

/** Always one line. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value);
  const raw = texts;
  texts = [];
  // In JSON a line break can only be white space.
  return raw.length === 0 ? json : json.replace(PLACES, (_, index) => (raw[index] as string).replace(/[\r\n]/g, " "));
}
