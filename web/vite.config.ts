import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";
import { panelManifests } from "./plugins/panels.ts";

const hub = new URL(process.env.TRUSS_WEB_URL ?? "http://127.0.0.1:4040").origin;

/** Writes FILE.gz beside each text file, for the hub to serve as it is. */
function precompress(): Plugin {
  return {
    name: "precompress",
    async writeBundle({ dir = "" }, bundle) {
      for (const file of Object.values(bundle)) {
        if (!/\.(js|css|html|svg)$/.test(file.fileName)) continue;
        const content = file.type === "chunk" ? file.code : file.source;
        await writeFile(join(dir, `${file.fileName}.gz`), gzipSync(content, { level: 9 }));
      }
    },
  };
}

export default defineConfig({
  plugins: [panelManifests(), react(), precompress()],
  resolve: { tsconfigPaths: true },
  build: {
    outDir: "../server/truss_server/app/web/static",
    emptyOutDir: true,
    // The hub's content security policy allows no font in a data: URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1100,
    reportCompressedSize: false,
    rolldownOptions: {
      input: { index: "index.html", offline: "src/offline.ts" },
      output: {
        // A service worker governs only the folder that it is served from.
        entryFileNames: ({ name }) => (name === "offline" ? "offline.js" : "assets/[name]-[hash].js"),
        // Left alone, what the shell shares with panels is cut into dozens of files, which a browser fetches six at a time.
        codeSplitting: { groups: [{ name: "shell", tags: ["$initial"], test: (id) => !id.endsWith("/offline.ts") }] },
      },
    },
  },
  server: {
    // The hub refuses a Host or an Origin other than its own.
    proxy: { "/truss_api.v1.": { target: hub, changeOrigin: true, headers: { origin: hub } } },
  },
});
