import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";

const CONTENT_TYPES = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

function sendFile(file, response) {
  const status = statSync(file, { throwIfNoEntry: false });
  if (!status?.isFile()) return response.writeHead(404).end();
  response.writeHead(200, {
    "Content-Type": CONTENT_TYPES[extname(file)] ?? "application/octet-stream",
    "Content-Length": status.size,
  });
  createReadStream(file).pipe(response);
}

/**
 * A static server on localhost that sets no special headers. `folders` maps prefixes such as
 * "/dist/" to folders. `routes` maps single paths to bytes, or to a function of the response.
 */
export async function serve(folders, port = 0) {
  const routes = new Map();
  const server = createServer((request, response) => {
    let path;
    try {
      path = normalize(decodeURIComponent(new URL(request.url, "http://localhost").pathname));
    } catch {
      return response.writeHead(400).end();
    }
    const route = routes.get(path);
    if (typeof route === "function") return route(response);
    if (route) return response.writeHead(200, { "Content-Length": route.length }).end(route);
    const prefix = Object.keys(folders).findLast((start) => path.startsWith(start));
    if (!prefix || path.includes("\0")) return response.writeHead(404).end();
    const file = path.slice(prefix.length) + (path.endsWith("/") ? "index.html" : "");
    sendFile(join(folders[prefix], file), response);
  });
  await new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    routes,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
