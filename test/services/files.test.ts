import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createFiles } from "../../src/services/files.js";
import { tempFolder } from "../support/folders.js";

test("a saved file leaves scratch, is read-only, and goes with its run", async () => {
  const files = createFiles(join(tempFolder(), "files"));
  const scratch = tempFolder({ first: "one", second: "three" });
  const first = await files.save(1, "prices.parquet", join(scratch, "first"));
  const second = await files.save(2, "prices.parquet", join(scratch, "second"));
  expect(first).toMatchObject({ name: "prices.parquet", bytes: 3 });
  expect(readdirSync(scratch)).toEqual([]);
  const path = await files.open(first);
  expect(path).toMatch(/prices\.parquet$/);
  expect(statSync(path).mode & 0o222).toBe(0);

  await files.removeRun(1);
  await expect(files.open(first)).rejects.toThrow("is gone");
  expect(readFileSync(await files.open(second), "utf8")).toBe("three");
});

test("a reader that deletes or overwrites a file spoils it for no other", async () => {
  const files = createFiles(tempFolder());
  const file = await files.save(1, "data", join(tempFolder({ data: "good" }), "data"));
  const read = async () => readFileSync(await files.open(file), "utf8");
  rmSync(await files.open(file));
  expect(await Promise.all([read(), read()])).toEqual(["good", "good"]);
  // Only root gets to write.
  await writeFile(await files.open(file), "oops").catch(() => {});
  expect(await read()).toBe("good");
});

test("a link is stored as the content that it had", async () => {
  const files = createFiles(tempFolder());
  const scratch = tempFolder({ source: "before" });
  symlinkSync(join(scratch, "source"), join(scratch, "link"));
  const file = await files.save(1, "copy", join(scratch, "link"));
  writeFileSync(join(scratch, "source"), "after");
  expect(readFileSync(await files.open(file), "utf8")).toBe("before");
});

test.each(["../../up.csv", "..", "", "a/b\0", "é".repeat(500)])("the name %j stays inside the folder", async (name) => {
  const folder = tempFolder();
  const files = createFiles(folder);
  const file = await files.save(1, name, join(tempFolder({ data: "x" }), "data"));
  expect(file.name).toBe(name);
  expect((await files.open(file)).startsWith(join(folder, "1"))).toBe(true);
});

test.each(["../outside", "/outside", `1/${"0".repeat(36)}/..`, undefined])("the key %j is refused", async (key) => {
  await expect(createFiles(tempFolder()).open({ key })).rejects.toThrow("is not the key of a file");
});

test("writing nothing, or a folder, is refused and stores nothing", async () => {
  const folder = tempFolder();
  const files = createFiles(folder);
  const scratch = tempFolder({ "parts/one": "x" });
  await expect(files.save(1, "out", join(scratch, "out"))).rejects.toThrow('saveFile("out") found nothing');
  await expect(files.save(1, "parts", join(scratch, "parts"))).rejects.toThrow("found a folder");
  expect(readdirSync(folder)).toEqual([]);
});
