const WINDOW_MS = 60_000;
/** Wrong passwords in a window. The last is high, so that one stranger cannot lock a user out. */
const LIMITS = { pair: 5, address: 20, username: 100 };

export class Throttled extends Error {
  constructor(readonly retryAfterSeconds: number) {
    super(`Too many failed sign-ins. Try again in ${retryAfterSeconds} s.`);
  }
}

/** Limits how fast passwords can be guessed. Right ones are never counted. */
export class SignInThrottle {
  /** Oldest first. */
  readonly #failures = new Map<string, { count: number; until: number }>();
  readonly #turns = new Map<string, Promise<unknown>>();

  /** Attempts from one address take turns, so that sending many at once gains no extra guesses. */
  attempt(address: string, username: string, verify: () => Promise<boolean>): Promise<boolean> {
    const result = Promise.resolve(this.#turns.get(address)).then(() => this.#judge(address, username, verify));
    const leave = (): void => {
      if (this.#turns.get(address) === turn) this.#turns.delete(address);
    };
    const turn = result.then(leave, leave);
    this.#turns.set(address, turn);
    return result;
  }

  async #judge(address: string, username: string, verify: () => Promise<boolean>): Promise<boolean> {
    const now = Date.now();
    for (const [key, { until }] of this.#failures) {
      // One that would last longer than a window was counted before the clock was set back.
      if (until > now && until <= now + WINDOW_MS) break;
      this.#failures.delete(key);
    }
    const limits = new Map([
      [JSON.stringify({ address, username }), LIMITS.pair],
      [JSON.stringify({ address }), LIMITS.address],
      [JSON.stringify({ username }), LIMITS.username],
    ]);
    for (const [key, limit] of limits) {
      const failures = this.#failures.get(key);
      if (failures && failures.count >= limit) throw new Throttled(Math.ceil((failures.until - now) / 1000));
    }
    if (await verify()) return true;
    for (const key of limits.keys()) {
      const { count = 0, until = Date.now() + WINDOW_MS } = this.#failures.get(key) ?? {};
      this.#failures.set(key, { count: count + 1, until });
    }
    return false;
  }
}
