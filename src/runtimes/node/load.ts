// Loads an unpacked bundle, in a parser or a runner.
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { isRecord } from "../../model/values.js";
import { type DagDefinition, DEFINITION } from "../../sdk/definition.js";
import { type Interceptor, intercepting, replay } from "./file-access.js";
import { absoluteIn, CODE_FILE, manifestIn, PLACE_KEY, relativeTo, type UnpackedManifest } from "./layout.js";

const EXPORT_DEPTH = 3;
const { cache: required } = createRequire(import.meta.url);

/** What a bundle's code uses for `require` and for each module's `import.meta`. */
function place(bundleUrl: string, manifest: UnpackedManifest): { require: unknown; meta(module: string): object } {
  const { root, file, packages } = manifest;
  const linked = createRequire(bundleUrl);
  const requireFor = (specifier: string, module = file): NodeJS.Require =>
    Object.keys(packages).some((name) => `${specifier}/`.startsWith(`${name}/`))
      ? linked
      : createRequire(absoluteIn(root, module));
  return {
    require: Object.assign((specifier: string) => requireFor(specifier)(specifier), {
      resolve: (specifier: string) => requireFor(specifier).resolve(specifier),
      cache: required,
    }),
    meta(module) {
      const filename = absoluteIn(root, module);
      const url = pathToFileURL(filename).href;
      const resolve = (specifier: string): string =>
        /^(\.|\/|\w+:)/.test(specifier)
          ? new URL(specifier, url).href
          : pathToFileURL(requireFor(specifier, module).resolve(specifier)).href;
      return { url, filename, dirname: dirname(filename), resolve };
    },
  };
}

/** Also within arrays and plain objects, which is how a CommonJS file's exports arrive. */
function definitionsIn(value: unknown, depth: number): DagDefinition[] {
  if (!Array.isArray(value) && !isRecord(value)) return [];
  if (DEFINITION in value) return [value[DEFINITION] as DagDefinition];
  return depth === 0 ? [] : Object.values(value).flatMap((inner) => definitionsIn(inner, depth - 1));
}

let loading: Promise<unknown> = Promise.resolve();

/** The DAGs that a bundle exports, by id. Unless `interceptor` is given, the files that it reads are the pinned ones. */
export function loadDags(folder: string, interceptor?: Interceptor): Promise<Map<string, DagDefinition>> {
  const load = async (): Promise<Map<string, DagDefinition>> => {
    const manifest = manifestIn(folder);
    Object.assign(globalThis, { [Symbol.for(PLACE_KEY)]: (url: string) => place(url, manifest) });
    // Another version may have required the same local file, with other content.
    for (const path of Object.keys(required)) {
      const pinned = Object.hasOwn(manifest.findings, relativeTo(manifest.root, path));
      if (pinned || (interceptor && !path.includes(`${sep}node_modules${sep}`))) delete required[path];
    }
    const run = (): Promise<object> => import(pathToFileURL(join(folder, CODE_FILE)).href);
    const intercepts = interceptor || Object.keys(manifest.findings).length > 0;
    const exported = await (intercepts ? intercepting(interceptor ?? replay(folder, manifest), run) : run());

    const dags = new Map<string, DagDefinition>();
    for (const definition of definitionsIn({ ...exported }, EXPORT_DEPTH)) {
      const { id } = definition.draft;
      if ((dags.get(id) ?? definition) !== definition) {
        throw errorAt(definition, `Two of this file's DAGs have the id "${id}". Give each its own.`);
      }
      definition.path = absoluteIn(manifest.root, manifest.file);
      dags.set(id, definition);
    }
    return dags;
  };
  // Loads take turns, since each sees its own files.
  const loaded = loading.then(load, load);
  loading = loaded;
  return loaded;
}

/** An error that points at the DAG's declaration. */
export function errorAt({ origin }: DagDefinition, message: string): Error {
  return Object.assign(new Error(message), { stack: origin.stack });
}
