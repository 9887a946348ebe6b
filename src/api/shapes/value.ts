import type { StoredValue } from "../../model/values.js";
import { rawJson } from "../json.js";

/** As JSON text: exactly what was stored if that is JSON, else what people can read of it. */
export async function valueText(value: StoredValue): Promise<string> {
  if (value.encoding === "json") return value.text;
  const { displayValue } = await import("../../values/codec.js");
  return JSON.stringify(displayValue(value));
}

export const showValue = async (value: StoredValue): Promise<unknown> => rawJson(await valueText(value));
