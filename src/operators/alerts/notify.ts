import type { Callback } from "../../sdk/context.js";

const channels = () => import("./channels.js");

/**
 * Callbacks that tell people, with the error, the end of the log and a link.
 *
 * @example
 * dag("sales", { onFailure: [notify.email("ops@example.com"), notify.slack("slack_ops")] }, build);
 */
export const notify = {
  /** Through the connection `smtp_default`, unless another is named. */
  email(to: string | string[], options: { connection?: string } = {}): Callback {
    return async (event) => (await channels()).alertByEmail(to, event, options.connection);
  },
  /** To the incoming webhook that the connection holds. */
  slack(connectionId: string): Callback {
    return async (event) => (await channels()).alertBySlack(connectionId, event);
  },
  /** Posts the event as JSON to the connection's address. */
  webhook(connectionId: string): Callback {
    return async (event) => (await channels()).alertByWebhook(connectionId, event);
  },
};
