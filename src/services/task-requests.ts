import type { Submit } from "../model/commands.js";
import { Refusal } from "../model/errors.js";
import type { Job } from "../model/jobs.js";
import type { KeptScope, RequestInput, RequestName, RequestResult } from "../model/requests.js";
import type { Cipher } from "../store/cipher.js";
import type { Database } from "../store/database.js";
import { readVersions } from "../store/history.js";
import { deleteKept, readKept, type Shelf, writeKept } from "../store/kept-values.js";
import {
  countInstances,
  countRuns,
  countValues,
  lookUpAssets,
  lookUpDag,
  lookUpEvents,
  lookUpInstances,
  lookUpRuns,
  lookUpValues,
} from "../store/lookups.js";
import type { Secrets } from "./secrets/secrets.js";

interface Asker {
  database: Database;
  cipher: Cipher;
  submit: Submit;
  secrets: Partial<Pick<Secrets, "variables">>;
  job: Job;
  callId?: string;
  runKey(): number;
}

/** A handler whose request has no result returns nothing. */
type Answer<N extends RequestName> = RequestResult<N> extends null ? unknown : RequestResult<N>;

function shelfOf(asker: Asker, scope: KeptScope): Shelf {
  if ("asset" in scope) return { scope: `asset ${scope.asset}`, runKey: null };
  if ("dag" in scope) return { scope: `dag ${scope.dag}`, runKey: null };
  const runKey = asker.runKey();
  return { scope: `task ${runKey} ${scope.mapIndex} ${scope.taskId}`, runKey };
}

/** Notes that this call makes a run. If the run `exists`, answers whether an earlier sending of the call noted that. */
async function isMaker({ database, cipher, job, callId }: Asker, exists: boolean): Promise<boolean> {
  if (callId === undefined || job.kind !== "task") return !exists;
  const shelf = { scope: `calls ${job.token}`, runKey: job.run.key };
  if (exists) return (await readKept(database, cipher, shelf, callId)).length > 0;
  await writeKept(database, cipher, shelf, { key: callId, value: { encoding: "json", text: "true" } });
  return true;
}

function variablesOf({ secrets }: Asker): Secrets["variables"] {
  if (!secrets.variables) throw new Refusal("invalid", "Variables can only be read by their keys here.");
  return secrets.variables;
}

const HANDLERS: { [N in RequestName]: (asker: Asker, input: RequestInput<N>) => Promise<Answer<N>> } = {
  runs: async ({ database }, filter) => (await lookUpRuns(database, filter)).map(({ params: _, ...run }) => run),
  countRuns: ({ database }, filter) => countRuns(database, filter),
  instances: ({ database }, filter) => lookUpInstances(database, filter),
  countInstances: ({ database }, filter) => countInstances(database, filter),
  async dag({ database }, { dagId }) {
    const record = await lookUpDag(database, dagId);
    const [version] = await readVersions(database, record ? [record.versionId] : []);
    if (!record || !version) return null;
    const { paused, scheduledSince, nextTick } = record;
    const { file, owner, tags, groups, consumes } = version.spec;
    const tasks = version.spec.tasks.map(({ id, group }) => ({ id, group }));
    return { paused, scheduledSince, nextDate: nextTick?.logicalDate, consumes, file, owner, tags, groups, tasks };
  },
  async startRun(asker, { clearExisting, ...run }) {
    const { database, submit } = asker;
    const { dagId, runId } = run;
    const exists = (await countRuns(database, { dagId, runIds: [runId] })) > 0;
    const triggeredBy = run.partition?.events ? "asset" : "operator";
    const makes = await isMaker(asker, exists);
    if (makes) await submit("trigger", { ...run, triggeredBy, idempotent: true });
    else if (clearExisting) await submit("clear", { dagId, runId });
    return makes || clearExisting === true;
  },

  values: ({ database, cipher }, filter) => lookUpValues(database, cipher, filter),
  countValues: ({ database }, filter) => countValues(database, filter),
  deleteValue: ({ submit, job }, { key }) => submit("pushValue", { token: job.token, key, value: null }),

  assets: ({ database }, filter) => lookUpAssets(database, filter),
  assetEvents: ({ database, cipher, runKey }, filter) =>
    lookUpEvents(database, cipher, { ...filter, runKey: filter.ofRun ? runKey() : undefined }),

  kept: (asker, { scope, key }) => readKept(asker.database, asker.cipher, shelfOf(asker, scope), key),
  keep: (asker, { scope, ...entry }) => writeKept(asker.database, asker.cipher, shelfOf(asker, scope), entry),
  discard: (asker, { scope, key }) => deleteKept(asker.database, shelfOf(asker, scope), key),

  variableKeys: async (asker) => (await variablesOf(asker).list()).entries.map(({ id }) => id),
  async setVariable(asker, { key, text, description = null }) {
    const variables = variablesOf(asker);
    if (text !== null) await variables.set(key, { value: text, description }, "overwrite");
    else if (await variables.find(key)) await variables.delete(key);
  },
};

export async function answerRequest<N extends RequestName>(
  asker: Asker,
  name: N,
  input: RequestInput<N>,
): Promise<RequestResult<N>> {
  if (!Object.hasOwn(HANDLERS, name)) throw new Refusal("invalid", `There is no request "${name}".`);
  return ((await HANDLERS[name](asker, input)) ?? null) as RequestResult<N>;
}
