import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { context, type Item, type Ref, type Scope, type StoredFile } from "millrace";
import { dataHash, type FeatureTable } from "../analysis/features.js";
import { CANDIDATES, type Candidate, importanceOf, TARGETS, type Target } from "../models/candidates.js";
import { bestOf, type Challenger, judge, type Verdict } from "../models/choice.js";
import { spreadOf } from "../models/forecast.js";
import { score } from "../models/scores.js";
import { walkForward } from "../models/walk-forward.js";
import { type Decision, decisionAsOf, keepVersion, recordDecision, versionInUse } from "../storage/registry.js";
import type { Featured } from "./prepare.js";
import { forSymbol, inDatabase, openTable, saveTable } from "./support.js";

const ACTIONS = ["promote", "keep", "retire"] as const;
const FEATURES_SHOWN = 8;

interface Trained {
  target: Target;
  name: string;
  model: StoredFile;
  predictions: StoredFile;
}

async function train({ symbol, features }: Featured, candidate: Candidate): Promise<Trained> {
  const { target, name } = candidate;
  const table: FeatureTable = await openTable(features);
  const { model, predictions } = walkForward(table, candidate);
  const label = `${symbol}-${target}-${name}`;
  return {
    target,
    name,
    model: await context().saveFile(`${label}.json`, (path) => writeFileSync(path, JSON.stringify(model))),
    predictions: await saveTable(label, { dates: table.dates, columns: { predictions } }),
  };
}

async function challengerOf(featured: Featured, table: FeatureTable, trained: Trained): Promise<Challenger> {
  const { target, name } = trained;
  const { predictions } = (await openTable<"predictions">(trained.predictions)).columns;
  const modelText = readFileSync(await context().openFile(trained.model), "utf8");
  const hash = dataHash(table, featured.lastDate);
  const identity = createHash("sha256").update(JSON.stringify([featured.source, featured.symbol, hash, modelText]));
  const version = {
    id: `${name}-${featured.lastDate}-${identity.digest("hex").slice(0, 10)}`,
    target,
    name,
    dataThrough: featured.lastDate,
    dataHash: hash,
    score: score(table, target, predictions),
    model: JSON.parse(modelText),
    spread: target === "volatility" ? spreadOf(table, predictions) : undefined,
  };
  return { version, predictions };
}

/** Scores the candidates and keeps the best as a version. The decision is only proposed here. */
async function evaluate(featured: Featured, target: Target, trained: Trained[]): Promise<Verdict & Decision> {
  const table: FeatureTable = await openTable(featured.features);
  const entrants = trained.filter((entrant) => entrant.target === target);
  const challengers = await Promise.all(entrants.map((entrant) => challengerOf(featured, table, entrant)));
  const best = bestOf(challengers);
  const current = await inDatabase((database) => {
    keepVersion(database, featured, best.version);
    return versionInUse(database, decisionAsOf(database, featured, target, featured.lastDate));
  });
  const verdict = judge(table, best, current);
  console.log(`${featured.symbol}, ${target}: ${verdict.reason}`);
  return {
    ...verdict,
    target,
    date: featured.lastDate,
    versionId: { promote: best.version.id, keep: current?.id ?? null, retire: null }[verdict.action],
    scores: challengers.map(({ version: { name, score } }) => ({ name, score })),
    importance: { name: best.version.name, features: importanceOf(best.version.model).slice(0, FEATURES_SHOWN) },
  };
}

/** Declares training, evaluation and the branch that acts on it. Returns the branch's ends, of which some are skipped. */
export function declareTraining(g: Scope, featured: Ref<Featured> | Item<Featured>): Ref<unknown>[] {
  const trained: Record<string, Ref<Trained>> = {};
  for (const candidate of CANDIDATES) {
    const id = `train_${candidate.target}_${candidate.name}`;
    trained[id] = g.task(id, { inputs: { featured } }, ({ featured }) =>
      forSymbol(featured.symbol, () => train(featured, candidate)),
    );
  }
  const verdicts = g.task("evaluate", { inputs: { featured, ...trained } }, ({ featured, ...entrants }) =>
    forSymbol(featured.symbol, () =>
      Promise.all(TARGETS.map((target) => evaluate(featured, target, Object.values<Trained>(entrants)))),
    ),
  );
  // Direction and volatility are decided apart, so two arms may be taken.
  const choice = g.branch("choose", { inputs: { verdicts }, arms: ACTIONS }, ({ verdicts }) => [
    ...new Set(verdicts.map((verdict) => verdict.action)),
  ]);
  return ACTIONS.map((action) =>
    g.task(action, { inputs: { featured, verdicts }, after: choice[action] }, ({ featured, verdicts }) =>
      inDatabase((database) => {
        const taken = verdicts.filter((verdict) => verdict.action === action);
        for (const decision of taken) recordDecision(database, featured, decision);
        return taken.map(({ target, versionId }) => ({ target, versionId }));
      }),
    ),
  );
}
