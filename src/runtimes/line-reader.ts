/** Makes a function that takes text in chunks, and calls `receive` with each whole line. */
export function lineReader(receive: (line: string) => void): (chunk: string) => void {
  let pending = "";
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf("\n"); end >= 0; end = chunk.indexOf("\n", start)) {
      const line = pending + chunk.slice(start, end);
      pending = "";
      start = end + 1;
      receive(line);
    }
    pending += chunk.slice(start);
  };
}
