import { onTestFinished } from "vitest";
import { tempFolder } from "./folders.js";
import { type EngineOptions, openEngine } from "./live-engine.js";

/** The real engine on a temporary project, stopped when the test ends. */
export async function testEngine({ folder = tempFolder(), ...options }: Partial<EngineOptions> = {}) {
  const engine = await openEngine({ ...options, folder });
  onTestFinished(() => engine.stop());
  return engine;
}
