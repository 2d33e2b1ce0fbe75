// The conformance suite cannot send a token, so this adds one to every request that its process makes.

import { subscribe } from "node:diagnostics_channel";

subscribe("undici:request:create", ({ request }) => {
  request.addHeader("authorization", `Bearer ${process.env.PROBATUM_TOKEN}`);
});
subscribe("http.client.request.created", ({ request }) => {
  request.setHeader("authorization", `Bearer ${process.env.PROBATUM_TOKEN}`);
});
