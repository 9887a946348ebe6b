/** Encrypts what the store must not hold in clear. */
export interface Cipher {
  seal(text: string): string;
  open(sealed: string): string;
}
