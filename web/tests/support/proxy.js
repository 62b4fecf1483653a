// An HTTP proxy in front of the daemon, like a tunnel, that can lose requests and replies.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { ownAddress } from "./rig.js";

export class LossyProxy {
  #loss = null;
  #isDown = false;

  /** `target` is the daemon's address. The proxy puts that address into the Host header, as nginx does. */
  static async start(target) {
    const proxy = new LossyProxy();
    const address = ownAddress();
    proxy.server = createServer((incoming, outgoing) => proxy.#forward(target, incoming, outgoing));
    await once(proxy.server.listen(8080, address), "listening");
    proxy.url = `http://${address}:8080`;
    return proxy;
  }

  /**
   * Loses the next POST whose path holds `path`, or only its reply, and is then down until `restore`.
   * Resolves at the loss.
   */
  lose(what, path) {
    return new Promise((resolve) => {
      this.#loss = { what, path, resolve };
    });
  }

  cut() {
    this.#isDown = true;
    this.server.closeAllConnections();
  }

  restore() {
    this.#isDown = false;
  }

  close() {
    this.cut();
    this.server.close();
  }

  #forward(target, incoming, outgoing) {
    if (this.#isDown) return incoming.socket.destroy();
    const loss = incoming.method === "POST" && incoming.url.includes(this.#loss?.path) ? this.#loss : null;
    const lose = () => {
      this.#loss = null;
      this.cut();
      loss.resolve();
    };
    if (loss?.what === "request") return lose();
    const options = { method: incoming.method, headers: { ...incoming.headers, host: target }, agent: false };
    const forwarded = request(`http://${target}${incoming.url}`, options, (reply) => {
      if (loss) return lose();
      reply.on("error", () => outgoing.destroy()).pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    forwarded.on("error", () =>
      outgoing.headersSent ? outgoing.destroy() : outgoing.writeHead(502).end("Bad Gateway"),
    );
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  }
}
