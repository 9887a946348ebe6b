import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openCipher } from "../../src/services/secrets/cipher.js";
import { createSecrets } from "../../src/services/secrets/secrets.js";
import { tempFolder } from "../support/folders.js";
import { emptyStore } from "../support/store.js";

export const recorded = (name: string) => readFileSync(join(import.meta.dirname, "../conformance/data", name), "utf8");

export async function openSecrets(options: Partial<Parameters<typeof createSecrets>[0]> = {}) {
  const home = tempFolder();
  const database = await emptyStore();
  onTestFinished(() => database.close());
  const cipher = openCipher({ home });
  return { home, database, cipher, ...createSecrets({ database, cipher, environment: {}, ...options }) };
}
