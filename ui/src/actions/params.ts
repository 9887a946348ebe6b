// A form's texts become a conf as JSON text, so that a long integer keeps its digits.

interface Schema {
  type?: string | string[];
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  format?: string;
  default?: unknown;
  description?: string;
  minimum?: number;
  maximum?: number;
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Param {
  name: string;
  kind: "choice" | "number" | "text" | "lines" | "json";
  required: boolean;
  nullable: boolean;
  schema: Schema;
  /** As JSON. */
  choices: string[];
  /** How the default would be typed. */
  usual: string;
}

function kindOf({ type, items, enum: choices }: Schema): Param["kind"] {
  const [only, ...others] = [type].flat().filter((name) => name !== "null");
  if (choices || only === "boolean") return "choice";
  if (others.length > 0) return "json";
  if (only === "number" || only === "integer") return "number";
  if (only === "string") return "text";
  return only === "array" && items?.type === "string" ? "lines" : "json";
}

function allowsNull({ type, enum: choices, anyOf, oneOf }: Schema): boolean {
  if (choices) return choices.includes(null);
  return type ? [type].flat().includes("null") : ((anyOf ?? oneOf)?.some(allowsNull) ?? true);
}

export function paramsOf({ properties = {}, required = [] }: Schema): Param[] {
  return Object.entries(properties).map(([name, declared]) => {
    const [only, ...others] = declared.anyOf?.filter(({ type }) => type !== "null") ?? [];
    const schema = others.length > 0 ? declared : { ...only, ...declared };
    const [kind, fallback] = [kindOf(schema), schema.default];
    const typed = (): string =>
      kind === "text" || kind === "lines" ? [fallback].flat().join("\n") : JSON.stringify(fallback);
    return {
      name,
      kind,
      schema,
      required: required.includes(name) && fallback === undefined,
      nullable: allowsNull(declared),
      choices: (schema.enum ?? [true, false]).map((choice) => JSON.stringify(choice)),
      usual: fallback === undefined || fallback === null ? "" : typed(),
    };
  });
}

export function checkedJson(text: string, what: string): string {
  try {
    JSON.parse(text);
    return text;
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${(error as Error).message}`);
  }
}

function jsonOf({ name, kind, nullable, usual }: Param, text: string): string {
  if (kind === "text") return JSON.stringify(text);
  if (kind === "lines")
    return JSON.stringify(
      text
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean),
    );
  if (text.trim() === "") {
    if (nullable) return "null";
    throw new Error(`${name} cannot be empty. Give it a value${usual && `, such as its default, ${usual}`}.`);
  }
  // A number field also takes ".5" and "007".
  if (kind === "number") return /^-?[1-9]\d*$/.test(text) ? text : String(Number(text));
  return checkedJson(text, name);
}

/** Only what was changed is sent, so a default that is computed for each run stays the DAG's to compute. */
export function confOf(params: Param[], texts: Map<string, string>): string {
  const members = params.flatMap((param) => {
    const text = texts.get(param.name) ?? param.usual;
    return text === param.usual ? [] : `  ${JSON.stringify(param.name)}: ${jsonOf(param, text)}`;
  });
  return members.length > 0 ? `{\n${members.join(",\n")}\n}` : "{}";
}
