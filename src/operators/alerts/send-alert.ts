import { refuse } from "../refuse.js";
import type { AlertEvent } from "./alert.js";
import { alertByEmail, alertBySlack, alertByWebhook } from "./channels.js";

const CHANNELS = { email: alertByEmail, slack: alertBySlack, webhook: alertByWebhook };

/** Tells one address of the `alerts` setting about an event. It needs `context()`, as a callback does. */
export async function sendAlert(address: string, event: AlertEvent): Promise<void> {
  const [, channel, target] = /^(email|slack|webhook):(.+)$/.exec(address.trim()) ?? [];
  if (!target)
    refuse(`"${address}" is no alert address. Use email:<address>, slack:<connection> or webhook:<connection>`);
  await CHANNELS[channel as keyof typeof CHANNELS](target.trim(), event);
}
