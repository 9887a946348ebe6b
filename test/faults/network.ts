// Hosts of our own: network namespaces, each joined to this one by a veth pair and to nothing else.
import { execFileSync } from "node:child_process";
import { requireProgram } from "../support/find-program.js";
import { defer } from "./processes.js";

export interface Host {
  /** Runs the rest of a command line there. */
  within: string[];
  /** As if its cable were pulled: no reset tells the other side. */
  cutOff(): void;
  reconnect(): void;
}

/** `hub` is the address at which the hosts reach this machine. */
export function createHosts(count: number): { hub: string; hosts: Host[] } {
  if (process.getuid?.() !== 0) throw new Error("Network namespaces need root.");
  const program = requireProgram("ip");
  const ip = (line: string): string => execFileSync(program, line.split(" "), { encoding: "utf8" });
  // This range is set aside for testing networks.
  const subnet = `198.18.${process.pid % 256}`;
  if (ip("-o address").includes(`${subnet}.`)) throw new Error(`${subnet}.0/24 is in use here. Run it again.`);
  const hub = `${subnet}.1`;
  const hosts = Array.from({ length: count }, (_, index): Host => {
    const [name, link, address] = [
      `millrace-${process.pid}-${index}`,
      `mr${process.pid}-${index}`,
      `${subnet}.${index + 2}`,
    ];
    ip(`netns add ${name}`);
    defer(() => ip(`netns delete ${name}`));
    ip(`link add ${link} type veth peer name uplink netns ${name}`);
    // The namespace outlives its name for as long as a dead socket is in it.
    defer(() => ip(`link delete ${link}`));
    ip(`address add ${hub} peer ${address} dev ${link}`);
    ip(`link set ${link} up`);
    ip(`-n ${name} address add ${address} peer ${hub} dev uplink`);
    ip(`-n ${name} link set uplink up`);
    ip(`-n ${name} link set lo up`);
    return {
      within: [program, "netns", "exec", name],
      // The far end goes down, so that this side keeps its route and sends nothing out by another.
      cutOff: () => void ip(`-n ${name} link set uplink down`),
      reconnect: () => void ip(`-n ${name} link set uplink up`),
    };
  });
  return { hub, hosts };
}
