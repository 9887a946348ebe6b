import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { requireProgram } from "./find-program.js";
import { freePort, runServer, serverHome } from "./servers.js";
import { writeFiles } from "./write-files.js";

/**
 * A real API server with its etcd, on loopback. Nothing acts on what it stores: it has no controllers and no nodes.
 * `admin` may do anything, and `scheduler` only what the test grants to the service account `millrace`.
 */
export async function startKubernetes() {
  const [etcdHome, { cwd }] = [serverHome(), serverHome()];
  const [clients, peers, port] = [await freePort(), await freePort(), await freePort()];
  const [store, peer] = [`http://127.0.0.1:${clients}`, `http://127.0.0.1:${peers}`];
  const etcdOptions = `--data-dir data --unsafe-no-fsync --listen-client-urls ${store} --advertise-client-urls ${store}
    --listen-peer-urls ${peer} --initial-advertise-peer-urls ${peer} --initial-cluster default=${peer}`;
  const stopEtcd = await runServer([requireProgram("etcd"), ...etcdOptions.split(/\s+/)], {
    cwd: etcdHome.cwd,
    ready: /ready to serve client requests/,
    stopWith: "SIGKILL",
  });

  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFiles(cwd, {
    key: privateKey.export({ type: "sec1", format: "pem" }) as string,
    tokens: "made-up-admin,admin,1,system:masters\nmade-up-scheduler,system:serviceaccount:default:millrace,2\n",
  });
  const options = `--etcd-servers ${store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port ${port}
    --endpoint-reconciler-type none --cert-dir certificates --token-auth-file tokens --authorization-mode RBAC
    --service-account-issuer millrace --service-account-key-file key --service-account-signing-key-file key
    --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount`;
  const stopServer = await runServer([requireProgram("kube-apiserver"), ...options.split(/\s+/)], {
    cwd,
    ready: /Serving securely/,
    stopWith: "SIGKILL",
  });

  function configFor(user: string) {
    const config = new KubeConfig();
    const caFile = join(cwd, "certificates", "apiserver.crt");
    const cluster = { name: "test", server: `https://127.0.0.1:${port}`, caFile, skipTLSVerify: false };
    config.loadFromClusterAndUser(cluster, { name: user, token: `made-up-${user}` });
    return config;
  }
  writeFiles(cwd, { kubeconfig: configFor("scheduler").exportConfig() });
  return {
    admin: configFor("admin"),
    kubeconfig: join(cwd, "kubeconfig"),
    stop: () => stopServer().then(() => stopEtcd()),
  };
}
