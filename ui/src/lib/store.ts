import { useSyncExternalStore } from "react";

interface Store<Value> {
  get(): Value;
  set(value: Value): void;
  subscribe(listener: () => void): () => void;
}

export function createStore<Value>(initial: Value): Store<Value> {
  let value = initial;
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export const useStore = <Value>(store: Store<Value>): Value => useSyncExternalStore(store.subscribe, store.get);

/** Kept in this browser. */
export function preference<Value>(name: string, initial: Value): Store<Value> {
  const key = `millrace.${name}`;
  const store = createStore<Value>(JSON.parse(localStorage.getItem(key) ?? "null") ?? initial);
  store.subscribe(() => localStorage.setItem(key, JSON.stringify(store.get())));
  return store;
}
