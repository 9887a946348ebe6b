import type { Database } from "millrace/operators";

const PER_DAY = 240;

/** Stands in for the shop that would be writing to the source: makes up transactions for a period that has none. */
export async function addSampleTransactions(source: Database, start: Date, end: Date): Promise<number> {
  await source.sql`
    create table if not exists sample_transactions (
      id bigint primary key, customer_id integer, amount_cents bigint, created_at timestamptz not null
    )`;
  const found = await source.sql`
    select id from sample_transactions where created_at >= ${start} and created_at < ${end} limit 1`;
  if (found.length > 0) return 0;

  const step = (end.getTime() - start.getTime()) / PER_DAY;
  const rows = Array.from({ length: PER_DAY }, (_, index) => {
    const created = new Date(start.getTime() + index * step);
    const id = Math.floor(created.getTime() / 1000);
    return { id, customer_id: 1 + (id % 37), amount_cents: 199 + (id % 9973), created_at: created };
  });
  return source.load("sample_transactions", rows);
}
