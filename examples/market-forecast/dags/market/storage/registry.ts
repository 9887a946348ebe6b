// Model versions, and the dated decisions that put them in use. Asking as of a date is what keeps backfills honest.
import type { Importance, Target } from "../models/candidates.js";
import type { Version } from "../models/choice.js";
import type { Score } from "../models/scores.js";
import type { Database, SeriesKey } from "./database.js";

export interface Decision {
  target: Target;
  /** The last bar that the decision knew of. It holds from that date on. */
  date: string;
  /** The version in use, or null for the baseline. */
  versionId: string | null;
  reason: string;
  scores: { name: string; score: Score }[];
  /** Of the best candidate. */
  importance: { name: string; features: Importance[] };
}

export function keepVersion(database: Database, { source, symbol }: SeriesKey, version: Version): void {
  const { id, target, name, dataThrough, dataHash, score, model, spread = null } = version;
  const documents = [score, model, spread].map((document) => JSON.stringify(document));
  database
    .prepare("insert or ignore into model_versions values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
    .run(id, source, symbol, target, name, dataThrough, dataHash, ...documents);
}

export function recordDecision(database: Database, { source, symbol }: SeriesKey, decision: Decision): void {
  const { target, date, versionId, reason, scores, importance } = decision;
  database
    .prepare("insert or replace into decisions values (?, ?, ?, ?, ?, ?, ?, ?)")
    .run(source, symbol, target, date, versionId, reason, JSON.stringify(scores), JSON.stringify(importance));
}

export function decisionAsOf(database: Database, key: SeriesKey, target: Target, date: string): Decision | undefined {
  const row = database
    .prepare(
      `select target, date, version_id as versionId, reason, scores, importance from decisions
       where source = ? and symbol = ? and target = ? and date <= ? order by date desc limit 1`,
    )
    .get(key.source, key.symbol, target, date);
  return row && { ...row, scores: JSON.parse(row.scores), importance: JSON.parse(row.importance) };
}

export function versionInUse(database: Database, decision: Decision | undefined): Version | undefined {
  const row = database
    .prepare(
      `select id, target, name, data_through as dataThrough, data_hash as dataHash, score, model, spread
       from model_versions where id = ?`,
    )
    .get(decision?.versionId ?? null);
  if (!row) return undefined;
  const [score, model, spread] = [row.score, row.model, row.spread].map((text) => JSON.parse(text) ?? undefined);
  return { ...row, score, model, spread };
}
