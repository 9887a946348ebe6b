import { asyncBufferFromFile, parquetRead } from "hyparquet";
import { parquetWriteFile } from "hyparquet-writer";
import type { Table } from "../prices/bars.js";

export function writeParquet(filename: string, { dates, columns }: Table): void {
  // Prices rarely repeat, so a dictionary or compression would cost time and save little.
  const numbers = Object.entries(columns).map(
    ([name, data]) => ({ name, data, type: "DOUBLE", nullable: false, encoding: "PLAIN" }) as const,
  );
  const columnData = [{ name: "date", data: dates, type: "STRING", nullable: false } as const, ...numbers];
  parquetWriteFile({ filename, columnData, codec: "UNCOMPRESSED", statistics: false, rowGroupSize: 100_000 });
}

export async function readParquet<Name extends string>(path: string): Promise<Table<Name>> {
  const values: Record<string, unknown[]> = {};
  await parquetRead({
    file: await asyncBufferFromFile(path),
    onChunk: ({ columnName, columnData, rowStart }) => {
      const column = values[columnName] ?? [];
      values[columnName] = column;
      for (let row = 0; row < columnData.length; row++) column[rowStart + row] = columnData[row];
    },
  });
  const { date = [], ...numbers } = values;
  const columns = Object.entries(numbers).map(([name, column]) => [name, new Float64Array(column as number[])]);
  return { dates: date as string[], columns: Object.fromEntries(columns) };
}
