// A write and a recall, typed from the server's /openapi.json. See docs/api.md.
import createClient from "openapi-fetch";
import type { paths } from "./twincore.js";

const twincore = createClient<paths>({
  baseUrl: process.env.TWINCORE_URL ?? "http://127.0.0.1:8750",
  headers: { Authorization: `Bearer ${process.env.TWINCORE_KEY}` },
});

const written = await twincore.POST("/v1/memories", {
  body: { user_id: "u1", text: "I'm Mia Chen, vegetarian, on 415-555-0142" },
});
if (written.error) throw new Error(`${written.error.code}: ${written.error.detail}`);
console.log(written.data.text);

const recalled = await twincore.POST("/v1/recall", {
  body: { user_id: "u1", query: "What does she eat?" },
});
if (recalled.error) throw new Error(`${recalled.error.code}: ${recalled.error.detail}`);
for (const hit of recalled.data.items) console.log(hit.score.toFixed(2), hit.text);
