import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { access, chmod, copyFile, link, lstat, mkdir, open, rm, stat } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { Refusal } from "../model/errors.js";
import type { StoredFile } from "../model/values.js";
import { safeFileName } from "../values/file-name.js";

const READ_ONLY = 0o444;
/** The run, a random part, and a name that `safeFileName` gave. */
const KEY = /^\d+\/[0-9a-f-]{36}\/(?!\.)[^/\\\0]+$/;

/** Keeps the files that tasks hand to each other, for as long as their run is kept. */
export interface Files {
  /** Takes the file at `scratchPath` away. It is durable once this resolves. */
  save(runKey: number, name: string, scratchPath: string): Promise<StoredFile>;
  /** A local path, to a read-only file. */
  open(file: { key: string }): Promise<string>;
  removeRun(runKey: number): Promise<void>;
}

export function createFiles(folder: string): Files {
  const root = resolve(folder);
  return {
    async save(runKey, name, scratchPath) {
      const key = `${runKey}/${randomUUID()}/${safeFileName(name)}`;
      const path = join(root, key);
      try {
        const scratch = await stat(scratchPath).catch(() => undefined);
        if (!scratch?.isFile()) {
          const found = scratch ? "a folder" : "nothing";
          throw new Refusal("invalid", `saveFile("${name}") found ${found} at the path it gave. Write one file there.`);
        }
        await mkdir(dirname(path), { recursive: true });
        await take(scratchPath, path);
        await chmod(path, READ_ONLY);
        await Promise.all([path, dirname(path), join(root, String(runKey)), root, dirname(root)].map(sync));
        return { name, bytes: scratch.size, key };
      } catch (error) {
        await rm(dirname(path), { recursive: true, force: true });
        throw error;
      } finally {
        await rm(scratchPath, { recursive: true, force: true });
      }
    },

    async open({ key }) {
      if (!KEY.test(key)) throw new Refusal("invalid", `"${key}" is not the key of a file that saveFile stored.`);
      const path = join(root, key);
      await access(path).catch(() => {
        throw new Refusal("not_found", `The file "${key}" is gone. Files are deleted with the run that saved them.`);
      });
      return path;
    },

    removeRun: (runKey) => rm(join(root, String(runKey)), { recursive: true, force: true }),
  };
}

/** Copies only if it must: across file systems, or when the scratch path is a link to a file that may change. */
async function take(scratchPath: string, path: string): Promise<void> {
  const copy = (): Promise<void> => copyFile(scratchPath, path, constants.COPYFILE_FICLONE);
  const scratch = await lstat(scratchPath);
  await (scratch.isFile() && scratch.nlink === 1 ? link(scratchPath, path).catch(copy) : copy());
}

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
