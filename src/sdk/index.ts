export type { TriggerRule } from "../model/dag.js";
export type { Connection, StoredFile } from "../model/values.js";
export { type Asset, type AssetCondition, asset } from "./assets.js";
export { chain } from "./chain.js";
export { type Callback, type CallbackEvent, type Context, context, type Run } from "./context.js";
export { type Dag, type DagOptions, dag } from "./dag.js";
export type { Duration, Policy } from "./policy.js";
export { type Each, each, type Gate, type Item, type Ref, type Upstream } from "./references.js";
export type { Branch, GroupOptions, Scope } from "./scope.js";
