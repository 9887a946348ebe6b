import { oneLine, shorten } from "./text.js";

/** Lines that stay and, on a terminal, a few below them that are drawn again as work goes on. */
export interface Screen {
  readonly stream: NodeJS.WriteStream;
  print(text: string): void;
  /** Without an argument, takes the changing lines away. */
  show(footer?: (frame: number) => string[]): void;
  /** Users' text, cut to what is left of a line that has `used` columns taken. */
  fit(text: string, used: number): string;
}

const FRAME_MS = 100;
const WIDTH_WITHOUT_TERMINAL = 160;
const MIN_ROOM = 20;

export async function openScreen(stream: NodeJS.WriteStream): Promise<Screen> {
  const animated = stream.isTTY && process.env.TERM !== "dumb";
  const redraw = animated ? (await import("log-update")).createLogUpdate(stream, { showCursor: true }) : undefined;
  let footer: ((frame: number) => string[]) | undefined;
  let timer: NodeJS.Timeout | undefined;
  let pending: NodeJS.Immediate | undefined;

  function draw(): void {
    pending = undefined;
    const lines = footer?.(Math.floor(performance.now() / FRAME_MS)) ?? [];
    if (lines.length > 0) redraw?.(lines.join("\n"));
    else redraw?.clear();
  }

  return {
    stream,
    print(text) {
      redraw?.clear();
      stream.write(`${text}\n`);
      if (redraw && !pending) pending = setImmediate(draw);
    },
    show(next) {
      footer = next;
      clearInterval(timer);
      if (!redraw) return;
      if (next) timer = setInterval(draw, FRAME_MS).unref();
      draw();
    },
    fit(text, used) {
      const room = Math.max((stream.columns || WIDTH_WITHOUT_TERMINAL) - used - 1, MIN_ROOM);
      return shorten(oneLine(text.slice(0, room + 1)), room);
    },
  };
}
