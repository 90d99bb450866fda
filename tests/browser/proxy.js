// nginx on loopback, with TLS and a prefix, in front of a server.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { becomes, findProgram } from "./harness.js";

export async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

const isListening = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.end())));
    socket.on("error", () => resolve(false));
  });

/** Gives the console's address. Its certificate is signed by itself. */
export async function behindNginx(t, server) {
  const folder = mkdtempSync(join(tmpdir(), "liveset-nginx-"));
  const port = await freePort();
  const subject = "-x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -keyout key.pem -out cert.pem";
  execFileSync("openssl", ["req", ...subject.split(" ")], { cwd: folder, stdio: "pipe" });
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${temporary.join(" ")}
      gzip on; gzip_types application/json application/toml; gzip_min_length 1;
      server {
        listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        location /data/ { proxy_pass ${server.url}/; proxy_set_header Host $http_host; proxy_http_version 1.1; }
      }
    }`,
  );
  const nginx = spawn(findProgram("nginx"), ["-p", folder, "-c", "nginx.conf", "-e", "error.log"], {
    stdio: "inherit",
  });
  t.after(async () => {
    nginx.kill("SIGKILL");
    await once(nginx, "exit");
    rmSync(folder, { recursive: true });
  });
  await becomes(() => isListening(port), true);
  return `https://127.0.0.1:${port}/data/`;
}
