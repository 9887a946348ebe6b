import { Modal } from "../../components/dialog.js";
import { dialog } from "../../lib/overlays.js";

export function showSecret(title: string, secret: string, remark: string): void {
  dialog.set(
    <Modal title={title}>
      <div className="dialog-body">
        <p>{remark}</p>
        <textarea aria-label={title} readOnly rows={3} value={secret} onFocus={({ target }) => target.select()} />
      </div>
    </Modal>,
  );
}
