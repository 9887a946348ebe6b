// Who starts next. Instances under the same limits wait in one lane, so a blocked lane costs one look however long it is.
import TinyQueue from "tinyqueue";
import type { PoolRecord } from "../model/records.js";
import type { Dag, Instance, Meter, Run, Task } from "./entities.js";
import type { Node } from "./graph.js";

export interface Claim {
  meter: Meter;
  amount: number;
  capacity(): number;
  /** Why a task waits when this limit has no room for it. */
  explain(): string;
}

interface Waiting {
  instance: Instance;
  ticket: number;
  priority: number;
  /** Among equal priorities, older runs go first and repeated sensor checks last. */
  rank: number;
}

interface Lane {
  claims: Claim[];
  dag: Meter & { servedAt: number };
  line: TinyQueue<Waiting>;
}

/** A lane's bid for the next slot. */
interface Bid {
  lane: Lane;
  head: Waiting;
  running: number;
  servedAt: number;
}

const inLine = (a: Waiting, b: Waiting): number => b.priority - a.priority || a.rank - b.rank || a.ticket - b.ticket;

/** Priority decides. Among equals, the DAG with the fewest running tasks goes first, then the one served longest ago. */
const byTurn = (a: Bid, b: Bid): number =>
  b.head.priority - a.head.priority || a.running - b.running || a.servedAt - b.servedAt || inLine(a.head, b.head);

const UNLIMITED = Number.POSITIVE_INFINITY;
const fits = (claim: Claim): boolean => claim.meter.used + claim.amount <= claim.capacity();

export interface SlotLimits {
  parallelism: number;
  /** Tasks at once, for the queues that have a limit of their own. */
  queues: Record<string, number>;
  /** Where tasks run on workers, how many of a queue's they can run at once. */
  workerSlots?(queue: string): number;
  /** A test run, apart from the live system: it has no pools, nothing starts by itself, and callbacks get one try. */
  trial: boolean;
}

export class Slots {
  private readonly meters = new Map<string, Meter & { servedAt: number }>();
  private readonly lanes = new WeakMap<Dag | Run, Map<string, Lane>>();
  private readonly knownLanes = new WeakMap<Node | Task, Lane>();
  private readonly runMeters = new WeakMap<Run, Map<string, Meter>>();
  private readonly occupied = new Set<Lane>();
  private readonly everything: Claim;
  private sequence = 0;

  constructor(
    private readonly limits: SlotLimits,
    private readonly pools: ReadonlyMap<string, PoolRecord>,
  ) {
    this.everything = {
      meter: { used: 0 },
      amount: 1,
      capacity: () => limits.parallelism,
      explain: () => `All ${limits.parallelism} slots are in use (the parallelism setting).`,
    };
  }

  enqueue(instance: Instance): void {
    const lane = this.laneOf(instance.task);
    instance.ticket = ++this.sequence;
    lane.line.push({
      instance,
      ticket: instance.ticket,
      priority: instance.task.spec.priority,
      rank: instance.record.resumed ? Number.MAX_SAFE_INTEGER : instance.record.runKey,
    });
    this.occupied.add(lane);
  }

  /** Hands each instance that has room to `start`, which must take its claims or move it on. */
  fill(start: (instance: Instance) => void): void {
    if (this.occupied.size === 0 || !fits(this.everything)) return;
    const bids = new TinyQueue<Bid>([], byTurn);
    for (const lane of this.occupied) this.bid(lane, bids);
    while (fits(this.everything)) {
      const bid = bids.pop();
      if (!bid) return;
      const { lane, head } = bid;
      // Another lane of the same DAG may have been served since the bid, or have taken the room.
      if (bid.servedAt === lane.dag.servedAt && lane.claims.every(fits)) {
        lane.line.pop();
        lane.dag.servedAt = ++this.sequence;
        head.instance.ticket = 0;
        start(head.instance);
      }
      this.bid(lane, bids);
    }
  }

  claimsOf(task: Task): Claim[] {
    return this.laneOf(task).claims;
  }

  obstacles(task: Task): string[] {
    return this.claimsOf(task).flatMap((claim) => (fits(claim) ? [] : [claim.explain()]));
  }

  poolClaim({ pool: name, poolSlots }: Task["spec"]): Claim {
    const capacity = (): number => {
      const slots = this.pools.get(name)?.slots ?? (this.limits.trial ? -1 : 0);
      return slots < 0 ? UNLIMITED : slots;
    };
    const meter = this.meter(`pool ${name}`);
    const explain = (): string =>
      this.pools.has(name)
        ? `It needs ${poolSlots} of the ${capacity()} slots of the pool "${name}", and ${meter.used} are in use.`
        : `It uses the pool "${name}", which does not exist. Create it with: millrace pools set ${name} 4`;
    return { meter, amount: poolSlots, capacity, explain };
  }

  /** A task that no worker has room for waits here, where it holds no slot and others can pass it. */
  private workerClaim(queue: string, slotsOf: (queue: string) => number): Claim {
    const explain = (): string =>
      slotsOf(queue) === 0
        ? `No worker serves the queue "${queue}". Start one with: millrace worker --queues ${queue}`
        : `All ${slotsOf(queue)} slots of the workers on the queue "${queue}" are in use.`;
    return { meter: this.meter(`workers ${queue}`), amount: 1, capacity: () => slotsOf(queue), explain };
  }

  private bid(lane: Lane, bids: TinyQueue<Bid>): void {
    let head = lane.line.peek();
    for (; head && head.instance.ticket !== head.ticket; head = lane.line.peek()) lane.line.pop();
    if (!head) this.occupied.delete(lane);
    else if (lane.claims.every(fits)) bids.push({ lane, head, running: lane.dag.used, servedAt: lane.dag.servedAt });
  }

  private meter(name: string): Lane["dag"] {
    const meter = this.meters.get(name) ?? { used: 0, servedAt: 0 };
    this.meters.set(name, meter);
    return meter;
  }

  private laneOf(task: Task): Lane {
    const { id, pool, poolSlots, queue, concurrency, concurrencyPerRun } = task.spec;
    // Under a limit within each run, each run has lanes of its own.
    const perRun = concurrencyPerRun ?? task.run.version.spec.maxActiveTasksPerRun;
    let lane = this.knownLanes.get(perRun ? task : task.node);
    if (lane) return lane;
    const own = (concurrency || concurrencyPerRun) && [id, concurrency, concurrencyPerRun];
    const key = JSON.stringify([pool, poolSlots, queue, own]);
    const owner = perRun ? task.run : task.run.dag;
    const lanes = this.lanes.get(owner) ?? new Map<string, Lane>();
    lane = lanes.get(key) ?? this.newLane(task);
    this.lanes.set(owner, lanes.set(key, lane));
    this.knownLanes.set(perRun ? task : task.node, lane);
    return lane;
  }

  private runMeter(run: Run, name: string): Meter {
    const meters = this.runMeters.get(run) ?? new Map<string, Meter>();
    const meter = meters.get(name) ?? { used: 0 };
    this.runMeters.set(run, meters.set(name, meter));
    return meter;
  }

  private newLane({ run, spec }: Task): Lane {
    const { dag } = run;
    const limit = (meter: string | Meter, capacity: () => number | undefined, what: string): Claim => ({
      meter: typeof meter === "string" ? this.meter(meter) : meter,
      amount: 1,
      capacity: () => capacity() ?? UNLIMITED,
      explain: () => `${what} allows ${capacity()} at once, and that many are running.`,
    });
    const { id } = dag.record;
    const queueLimit = Object.hasOwn(this.limits.queues, spec.queue) ? this.limits.queues[spec.queue] : undefined;
    const claims = [
      this.poolClaim(spec),
      limit(`dag ${id}`, () => dag.spec.maxActiveTasks, "The DAG's maxActiveTasks"),
      limit(`queue ${spec.queue}`, () => queueLimit, `The queue "${spec.queue}"`),
      this.everything,
    ];
    if (this.limits.workerSlots) claims.push(this.workerClaim(spec.queue, this.limits.workerSlots));
    if (spec.concurrency) claims.push(limit(`task ${id} ${spec.id}`, () => spec.concurrency, "The task's concurrency"));
    for (const [name, capacity, what] of [
      ["run", run.version.spec.maxActiveTasksPerRun, "The DAG's limit of tasks in one run"],
      [`task ${spec.id}`, spec.concurrencyPerRun, "The task's limit within one run"],
    ] as const) {
      if (capacity) claims.push(limit(this.runMeter(run, name), () => capacity, what));
    }
    return { claims, dag: this.meter(`dag ${id}`), line: new TinyQueue<Waiting>([], inLine) };
  }
}
