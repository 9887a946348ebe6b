import type { AssetExpression, AssetSpec } from "../model/dag.js";
import { isRecord } from "../model/values.js";
import { must, name, shape, show } from "./checks.js";
import type { brand } from "./references.js";

/**
 * Data that tasks produce and DAGs wait for. `T` is the payload of its events.
 * @example
 * const orders: Asset<{ rows: number }> = asset("postgres://warehouse/orders");
 */
export interface Asset<T = unknown> extends Readonly<AssetSpec> {
  readonly [brand]: { payload: T };
}

/**
 * The events that start a run.
 * @example
 * const ready: AssetCondition = { all: [orders, { any: [ratesFromBank, ratesByHand] }] };
 */
export type AssetCondition = Asset | { all: readonly AssetCondition[] } | { any: readonly AssetCondition[] };

const MAX_URI_LENGTH = 1500;
const MAX_NESTING = 32;
const checkUri = must(
  `text of 1 to ${MAX_URI_LENGTH} characters`,
  (uri) => typeof uri === "string" && uri.trim() !== "" && uri.length <= MAX_URI_LENGTH && !uri.includes("\0"),
);
const checkOptions = shape({ name, group: name });

/**
 * Names an asset. The same URI is the same asset, in any file. A producing task's result becomes the event's payload.
 * @example
 * const orders = asset<{ rows: number }>("postgres://warehouse/orders");
 * d.task("export", { produces: [orders] }, () => ({ rows: 42 }));
 */
export function asset<T = unknown>(uri: string, options: { name?: string; group?: string } = {}): Asset<T> {
  checkUri(uri, "An asset's URI");
  checkOptions(options, `Asset "${uri}"`);
  return Object.freeze({ uri, name: options.name ?? uri, group: options.group ?? "asset" }) as Asset<T>;
}

export function isAsset(value: unknown): value is Asset {
  return isRecord(value) && ["uri", "name", "group"].every((key) => typeof value[key] === "string");
}

/** Adds the assets that it meets to `found`. */
export function expressionOf(condition: unknown, found: Asset[], where: string, depth = 0): AssetExpression {
  if (isAsset(condition)) {
    found.push(condition);
    return condition.uri;
  }
  if (depth >= MAX_NESTING) throw new Error(`${where} nests its conditions more than ${MAX_NESTING} deep.`);
  const [[key, parts] = [], ...others] = isRecord(condition) ? Object.entries(condition) : [];
  if ((key !== "all" && key !== "any") || others.length > 0) {
    throw new Error(`${where} takes an asset(), { all: [...] } or { any: [...] }, not ${show(condition)}.`);
  }
  if (!Array.isArray(parts) || parts.length === 0) throw new Error(`${where}: "${key}" must list at least one asset.`);
  const expressions = parts.map((part) => expressionOf(part, found, where, depth + 1));
  return key === "all" ? { all: expressions } : { any: expressions };
}
