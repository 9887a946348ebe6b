/** As RFC 3986 has it, and so AWS's signatures and Python: `encodeURIComponent` leaves five marks as they are. */
export function percentEncode(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}
