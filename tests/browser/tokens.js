// Tokens for tests, and signing in with one.

import { createHmac } from "node:crypto";
import { press } from "./harness.js";

export const ADMIN = "admin-0123456789abcdef0123456789abcdef";
export const READER = "reader-0123456789abcdef0123456789abcdef";
const SECRET = "secret-0123456789abcdef0123456789abcdef";

export const AUTH = `[auth]\nadmin_token = "${ADMIN}"\nread_token = "${READER}"\njwt_secret = "${SECRET}"\n`;

/** It lasts an hour, unless the claims say otherwise. */
export function jwt(claims) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const body = `${encode({ alg: "HS256", typ: "JWT" })}.${encode({ exp: Date.now() / 1000 + 3600, ...claims })}`;
  return `${body}.${createHmac("sha256", SECRET).update(body).digest("base64url")}`;
}

export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
}
