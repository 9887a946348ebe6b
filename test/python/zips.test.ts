import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createFinder } from "../../src/catalog/discovery.js";
import { pythonRuntime } from "../../src/runtimes/python/lazy.js";
import { tempFolder } from "../support/folders.js";

// Made by Python's zipfile: one holds team/a.py, and the other a.py.csv, whose text is "airflow dag a.py".
const ZIPS = {
  "dags.zip":
    "UEsDBBQAAAAAAJxwIl4AAAAAAAAAAAAAAAAJAAAAdGVhbS9hLnB5UEsBAhQDFAAAAAAAnHAiXgAAAA" +
    "AAAAAAAAAAAAkAAAAAAAAAAAAAAIABAAAAAHRlYW0vYS5weVBLBQYAAAAAAQABADcAAAAnAAAAAAA=",
  "data.zip":
    "UEsDBBQAAAAAAJxwIl6FmiaIEAAAABAAAAAIAAAAYS5weS5jc3ZhaXJmbG93IGRhZyBhLnB5UEsBAhQDFAAAAAAA" +
    "nHAiXoWaJogQAAAAEAAAAAgAAAAAAAAAAAAAAIABAAAAAGEucHkuY3N2UEsFBgAAAAABAAEANgAAADYAAAAAAA==",
};

test("a zip of Python files is an import error that needs no Python, and a zip of data is left alone", async () => {
  const dagsFolder = tempFolder();
  for (const [name, content] of Object.entries(ZIPS)) writeFileSync(join(dagsFolder, name), content, "base64");
  const python = pythonRuntime({
    dagsFolder,
    cacheFolder: tempFolder(),
    environment: {},
    parseTimeoutMs: 1000,
    python: join(dagsFolder, "no-python"),
    loadBundle: () => Promise.reject(new Error("Nothing runs here.")),
  });
  expect([...createFinder(dagsFolder, [python])().files.keys()]).toEqual(["dags.zip"]);
  expect((await python.parse("dags.zip")).error?.message).toMatch(/dags\.zip .* Unpack it/);
});
