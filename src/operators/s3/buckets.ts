import type { Connection } from "../../model/values.js";
import { S3Bucket } from "../../s3/client.js";
import type { S3Options } from "../../s3/transport.js";
import { context } from "../../sdk/context.js";
import { textExtra } from "../extras.js";
import { webUrl } from "../http/endpoint.js";
import { refuse } from "../refuse.js";
import { taskSignal } from "../signal.js";

interface Location {
  bucket: S3Bucket;
  /** `s3://bucket/` */
  root: string;
  key: string;
}

/** The nested extras of Airflow's `aws` connection that matter here. */
interface NestedExtras {
  service_config?: { s3?: { endpoint_url?: string } };
  config_kwargs?: { signature_version?: string; s3?: { addressing_style?: string } };
}

export async function locate(id: string, action: string, url: string): Promise<Location> {
  const [, root, name, key = ""] = /^(s3a?:\/\/([^/]+))(?:\/(.*))?$/s.exec(url) ?? [];
  if (!name) refuse(`"${url}" is not an S3 address. Write s3://bucket/key`);
  const { connection, record } = context();
  const signal = taskSignal();
  const options = optionsOf(id, await connection(id));
  record("s3", `${action} ${url}`);
  return { bucket: new S3Bucket({ ...options, bucket: name, signal }), root: `${root}/`, key };
}

function optionsOf(id: string, connection: Connection): Omit<S3Options, "bucket"> {
  const { service_config: services, config_kwargs: config } = connection.extra as NestedExtras;
  const { env } = process;
  if (connection.extra.role_arn) refuse(`The connection "${id}" has a role_arn, but Millrace cannot assume roles`);
  const endpoint =
    services?.s3?.endpoint_url ??
    textExtra(connection, "endpoint_url") ??
    env.AWS_ENDPOINT_URL_S3 ??
    env.AWS_ENDPOINT_URL;
  // Airflow ignores the host. Doing so here would send data meant for a private service to AWS.
  if (!endpoint && connection.host)
    refuse(`The connection "${id}" has a host. Give the address as its extra endpoint_url`);
  return {
    endpoint: endpoint && webUrl(endpoint, `The endpoint_url of the connection "${id}"`).href,
    region: textExtra(connection, "region_name") ?? env.AWS_REGION ?? env.AWS_DEFAULT_REGION,
    credentials: config?.signature_version === "unsigned" ? undefined : credentialsOf(id, connection),
    virtualHosted: config?.s3?.addressing_style === "virtual" || undefined,
  };
}

/** From the login and password, else the extras, else the environment. */
function credentialsOf(id: string, connection: Connection): S3Options["credentials"] {
  const { env } = process;
  const token = textExtra(connection, "aws_session_token");
  const [accessKeyId, secretAccessKey, sessionToken] =
    [
      [connection.login, connection.password, token],
      [textExtra(connection, "aws_access_key_id"), textExtra(connection, "aws_secret_access_key"), token],
      [env.AWS_ACCESS_KEY_ID, env.AWS_SECRET_ACCESS_KEY, env.AWS_SESSION_TOKEN],
    ].find(([key, secret]) => key || secret) ?? [];
  if (!accessKeyId || !secretAccessKey) {
    refuse(`The connection "${id}" needs an access key as its login, and the secret key as its password`);
  }
  for (const secret of [secretAccessKey, sessionToken]) if (secret) context().mask(secret);
  return { accessKeyId, secretAccessKey, sessionToken };
}
