import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { AwsClient } from "aws4fetch";

const ALLOW_ALL = { Version: "2012-10-17", Statement: [{ Effect: "Allow", Action: "*", Resource: "*" }] };

/**
 * Starts moto (the path of `moto_server`, from `describeWith`) on loopback with these buckets.
 * It checks the signature of every request. Call `stop` when done.
 */
export async function startS3(program, buckets = ["lake"]) {
  const server = spawn(program, ["-H", "127.0.0.1", "-p", "0"], {
    // The three requests that make the user are let in unchecked.
    env: { ...process.env, INITIAL_NO_AUTH_ACTION_COUNT: "3" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const endpoint = await new Promise((resolve, reject) => {
    server.on("error", reject).on("exit", (code) => reject(new Error(`moto exited with code ${code}`)));
    createInterface(server.stderr).on("line", (line) => {
      const address = /Running on (http:\S+\d)/.exec(line)?.[1];
      if (address) resolve(address);
    });
  });

  const setUp = new AwsClient({ accessKeyId: "set-up", secretAccessKey: "set-up", service: "iam" });
  const iam = async (fields) => {
    const body = String(new URLSearchParams({ Version: "2010-05-08", UserName: "tester", ...fields }));
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    return (await setUp.fetch(endpoint, { body, headers })).text();
  };
  await iam({ Action: "CreateUser" });
  await iam({ Action: "PutUserPolicy", PolicyName: "all", PolicyDocument: JSON.stringify(ALLOW_ALL) });
  const key = await iam({ Action: "CreateAccessKey" });
  const credentials = {
    accessKeyId: /<AccessKeyId>(.*?)</.exec(key)[1],
    secretAccessKey: /<SecretAccessKey>(.*?)</.exec(key)[1],
  };

  const client = new AwsClient({ ...credentials, service: "s3", retries: 0 });
  /** A signed request that does not go through Millrace. */
  const request = (path, init) => client.fetch(`${endpoint}/${path}`, init);
  for (const bucket of buckets) {
    const response = await request(bucket, { method: "PUT" });
    if (!response.ok) throw new Error(await response.text());
  }
  const login = `${credentials.accessKeyId}:${encodeURIComponent(credentials.secretAccessKey)}`;
  const uri = `aws://${login}@/?endpoint_url=${encodeURIComponent(endpoint)}`;
  return { endpoint, credentials, uri, request, stop: () => server.kill() };
}
