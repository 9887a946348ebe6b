import type { ReactNode } from "react";
import { dialog } from "../lib/overlays.js";
import { Value } from "./code.js";
import { Modal } from "./dialog.js";

const MAX_PEEKED = 300;

/** One line of a value, which opens the whole. */
export function Peek({ title, json }: { title: string; json: string }): ReactNode {
  const whole = (
    <Modal title={title} wide>
      <div className="dialog-body">
        <Value text={json} />
      </div>
    </Modal>
  );
  return (
    <button type="button" className="peek" onClick={() => dialog.set(whole)}>
      {json.slice(0, MAX_PEEKED)}
    </button>
  );
}
