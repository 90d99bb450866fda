// A real OpenID Connect provider on loopback, whose keys can be rotated.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { freePort } from "./proxy.js";

export const CLIENT = { client_id: "liveset", client_secret: "client-secret" };

export function newKey() {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { privateKey, kid: randomUUID() };
}

/** `accounts` gives each user's claims. Its sign-in page takes any password. */
export async function startProvider(t, callback, accounts) {
  const port = await freePort();
  // Another site than the server's, as a real provider is.
  const issuer = `http://localhost:${port}`;
  const provider = { issuer, requests: [] };
  let handle;
  const server = createServer((request, response) => {
    provider.requests.push(new URL(request.url, issuer));
    handle(request, response);
  });
  provider.rotate = () => {
    provider.key = newKey();
    const { privateKey, kid } = provider.key;
    handle = new Provider(issuer, {
      clients: [{ ...CLIENT, redirect_uris: [callback] }],
      jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid }] },
      cookies: { keys: ["cookie-key"] },
      pkce: { required: () => true },
      claims: { email: ["email"], groups: ["groups"], profile: ["orgs"] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
    }).callback();
  };
  provider.start = () => once(server.listen(port, "127.0.0.1"), "listening");
  provider.stop = () => server.close().closeAllConnections();
  provider.rotate();
  await provider.start();
  t.after(provider.stop);
  return provider;
}
