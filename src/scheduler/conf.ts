import type { Validator } from "@cfworker/json-schema";
import type { DagSummary } from "../model/dag.js";
import { Refusal } from "../model/errors.js";
import type { Question } from "../model/records.js";
import { didYouMean } from "../model/suggest.js";
import { isRecord, MAX_VALUE_BYTES } from "../model/values.js";

const validators = new WeakMap<object, Validator>();

function parse(conf: string): Record<string, unknown> {
  if (Buffer.byteLength(conf) > MAX_VALUE_BYTES) throw new Refusal("invalid", "The conf is over the limit of 4 MB.");
  let parsed: unknown;
  try {
    parsed = JSON.parse(conf);
  } catch (error) {
    throw new Refusal("invalid", `The conf is not valid JSON: ${(error as Error).message}`);
  }
  if (!isRecord(parsed)) throw new Refusal("invalid", 'The conf must be a JSON object, such as {"region": "eu"}.');
  return parsed;
}

/** Refuses a conf that the DAG's params do not allow. */
export async function checkConf({ id, params }: DagSummary, conf = "{}"): Promise<void> {
  const given = parse(conf);
  if (!params) return;
  // A schema that is silent on other keys would drop them, and a misspelt param would quietly take its default.
  const known = Object.keys(params.properties ?? {});
  const unknown = params.additionalProperties ? undefined : Object.keys(given).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    const hint = didYouMean(unknown, known) || ` It has: ${known.join(", ") || "none"}.`;
    throw new Refusal("invalid", `"${id}" has no param "${unknown}".${hint}`);
  }
  await checkParams(params, given);
}

/** The task would fail on an input that does not fit, and the answer would be lost. */
export function checkInputs({ params }: Question, inputs: object): Promise<void> {
  const schemas = Object.entries(params).map(([name, param]) => [name, Object(param).schema ?? {}]);
  return checkParams({ properties: Object.fromEntries(schemas) }, inputs);
}

/** `params` is a JSON Schema. */
async function checkParams(params: object, given: object): Promise<void> {
  const { Validator } = await import("@cfworker/json-schema");
  const validator = validators.get(params) ?? new Validator(structuredClone(params), "2020-12");
  validators.set(params, validator);
  const problem = validator.validate(given).errors.at(-1);
  if (!problem) return;
  const path = decodeURI(problem.instanceLocation).split("/").slice(1).join(".");
  const example = problem.error.includes('"date-time"') ? ' An example is "2025-01-31T06:00:00Z".' : "";
  throw new Refusal(
    "invalid",
    `Invalid input for ${path ? `param ${path}` : "the params"}: ${problem.error}${example}`,
  );
}
