import { useQuery } from "@tanstack/react-query";
import { Maximize, ZoomIn, ZoomOut } from "lucide-react";
import { type PointerEvent, type ReactNode, useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { type Box, type Layout, layOut, type Shape } from "../lib/layout.js";
import { Button } from "./button.js";
import { Loading, Problem } from "./feedback.js";

const ZOOM_STEP = 1.25;
const MIN_ZOOM = 0.05;
/** Below this, names cannot be read, so a large graph opens on a part of itself. */
const MIN_FIRST_ZOOM = 0.8;
const NODES_PER_FRAME = 80;

type Point = { x: number; y: number };

interface Props {
  label: string;
  shape: Shape;
  /** It is brought into view, and its edges stand out. */
  selected?: string;
  node(id: string, box: Box): ReactNode;
}

/** A thousand nodes at once would hold up the page, so each frame adds some, the nearest to `middle` first. */
function useDrawn({ boxes }: Layout, middle: Point | undefined): [string, Box][] {
  const [count, setCount] = useState(NODES_PER_FRAME);
  useEffect(() => {
    if (count >= boxes.size) return;
    const frame = requestAnimationFrame(() => setCount(count + NODES_PER_FRAME));
    return () => cancelAnimationFrame(frame);
  }, [count, boxes.size]);
  const all = [...boxes];
  if (count >= all.length) return all;
  if (!middle) return [];
  const distance = ([, { left, top }]: [string, Box]): number => Math.hypot(left - middle.x, top - middle.y);
  const nearest = new Set(all.toSorted((a, b) => distance(a) - distance(b)).slice(0, count));
  return all.filter((entry) => nearest.has(entry));
}

function Canvas({ label, layout, selected, node }: Omit<Props, "shape"> & { layout: Layout }): ReactNode {
  const frame = useRef<HTMLElement>(null);
  const [zoom, setZoom] = useState(1);
  const fitting = (): number =>
    Math.min(1, (frame.current?.clientWidth ?? 0) / layout.width, (frame.current?.clientHeight ?? 0) / layout.height);
  /** The point of the layout to put in the middle once the zoom has changed. */
  const [middle, setMiddle] = useState<Point>();
  const drawn = useDrawn(layout, middle);

  const open = useEffectEvent(({ boxes }: Layout) => {
    const box =
      boxes.get(selected ?? "") ??
      [...boxes.values()].reduce((a, b) => (b.left + b.top < a.left + a.top ? b : a), {
        left: layout.width + layout.height,
        top: 0,
        width: 0,
        height: 0,
      });
    setZoom(Math.max(MIN_FIRST_ZOOM, fitting()));
    setMiddle({ x: box.left + box.width / 2, y: box.top + box.height / 2 });
  });
  useLayoutEffect(() => open(layout), [layout]);
  useLayoutEffect(() => {
    const element = frame.current;
    if (middle)
      element?.scrollTo(middle.x * zoom - element.clientWidth / 2, middle.y * zoom - element.clientHeight / 2);
  }, [middle, zoom]);

  function zoomTo(next: number): void {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = frame.current as HTMLElement;
    setMiddle({ x: (scrollLeft + clientWidth / 2) / zoom, y: (scrollTop + clientHeight / 2) / zoom });
    setZoom(Math.max(MIN_ZOOM, Math.min(2, next)));
  }
  function drag({ buttons, pointerType, movementX, movementY }: PointerEvent): void {
    if (buttons === 1 && pointerType === "mouse") frame.current?.scrollBy(-movementX, -movementY);
  }
  const edges = (own: boolean): string =>
    layout.edges.map(({ ends, path }) => (ends.includes(selected ?? "") === own ? path : "")).join("");
  const { width, height } = layout;
  return (
    <div className="diagram">
      <section ref={frame} aria-label={label} onPointerMove={drag}>
        <div style={{ width: width * zoom, height: height * zoom }}>
          <div style={{ width, height, scale: zoom }}>
            <svg width={width} height={height} aria-hidden="true">
              <path d={edges(false)} />
              <path className="own" d={edges(true)} />
            </svg>
            {drawn.map(([id, box]) => node(id, box))}
          </div>
        </div>
      </section>
      <div className="zoom">
        <Button icon={ZoomIn} label="Zoom in" onClick={() => zoomTo(zoom * ZOOM_STEP)} />
        <Button icon={ZoomOut} label="Zoom out" onClick={() => zoomTo(zoom / ZOOM_STEP)} />
        <Button icon={Maximize} label="Fit" onClick={() => zoomTo(fitting())} />
      </div>
    </div>
  );
}

/** A graph that is laid out in a worker, and can be dragged and zoomed. */
export function Diagram({ shape, ...props }: Props): ReactNode {
  const query = useQuery({
    queryKey: ["layout", shape],
    queryFn: ({ signal }) => layOut(shape, signal),
    staleTime: Number.POSITIVE_INFINITY,
    structuralSharing: false,
    meta: { fixed: true },
  });
  if (query.error) return <Problem error={query.error} />;
  return query.data ? <Canvas layout={query.data} {...props} /> : <Loading label="Laying out the graph" />;
}
