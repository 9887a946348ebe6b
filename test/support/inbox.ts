import { EventEmitter, once } from "node:events";

/** What a test server has been sent. `next()` gives the items in turn, waiting if need be. */
export function inbox() {
  const received = [];
  const arrivals = new EventEmitter();
  let taken = 0;
  return {
    received,
    add(item) {
      received.push(item);
      arrivals.emit("item");
    },
    async next() {
      const index = taken++;
      while (received.length <= index) await once(arrivals, "item");
      return received[index];
    },
  };
}
