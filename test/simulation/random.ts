import { uniformInt } from "pure-rand/distribution/uniformInt";
import { mersenne } from "pure-rand/generator/mersenne";

/** Every choice of a simulation comes from here, so a seed replays exactly. */
export class Random {
  private readonly generator;

  constructor(seed: number) {
    this.generator = mersenne(seed);
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return uniformInt(this.generator, least, most);
  }

  chance(probability: number): boolean {
    return this.between(0, 999) < probability * 1000;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, Math.max(items.length - 1, 0))];
  }

  some<T>(items: readonly T[], probability: number): T[] {
    return items.filter(() => this.chance(probability));
  }

  maybe<T>(probability: number, value: T): T | undefined {
    return this.chance(probability) ? value : undefined;
  }

  /** A rate that is 0 in many seeds: some faults show only when others stay away. */
  rate(usual: number): number {
    return this.pick([0, usual, usual, 3 * usual]);
  }
}
