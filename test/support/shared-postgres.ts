// One server for the whole `postgres` project. Each test makes its own database there.
import type { TestProject } from "vitest/node";
import { startPostgres } from "./postgres.js";

export default async function setUp(project: TestProject) {
  const server = await startPostgres();
  project.config.env = { ...project.config.env, TEST_POSTGRES: server.uri };
  return server.stop;
}
