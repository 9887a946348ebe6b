import { readFileSync } from "node:fs";

export interface TlsFiles {
  ca?: Buffer;
  cert?: Buffer;
  key?: Buffer;
}

export function readTlsFiles(paths: Partial<Record<keyof TlsFiles, unknown>>): TlsFiles {
  const given = (["ca", "cert", "key"] as const).filter((name) => paths[name]);
  return Object.fromEntries(given.map((name) => [name, readFileSync(String(paths[name]))]));
}
