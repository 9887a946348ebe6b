const PRODUCTS = [
  { product: "Kettle", unit_price: "34.90" },
  { product: "Mug", unit_price: "7.10" },
  { product: "Teapot", unit_price: "21.35" },
];

/** A made-up export of one day's orders, with the dirt of a real one: repeats, stray spaces and unusable rows. */
export function* sampleOrders(day: string): Generator<Record<string, string>> {
  for (let index = 0; index < 100; index++) {
    const order = {
      batch: day,
      order_id: `${day.replaceAll("-", "")}${String(index).padStart(3, "0")}`,
      customer: index % 7 === 0 ? ` Customer${index % 12}@Example.com ` : `customer${index % 12}@example.com`,
      ...PRODUCTS[index % PRODUCTS.length],
      quantity: index % 25 === 24 ? "n/a" : String(1 + (index % 4)),
      ordered_at: new Date(Date.parse(day) + index * 14 * 60_000).toISOString(),
    };
    yield order;
    if (index % 10 === 0) yield order;
  }
}
