// Serves a gRPC server over TLS to whoever has the key, and prints its own address.
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";

const [upstream, key] = process.argv.slice(2);
const behind = connect(`http://${upstream}`);
const server = createSecureServer({ key: readFileSync("key.pem"), cert: readFileSync("cert.pem") });

server.on("stream", (stream, { authorization, ...headers }) => {
  stream.on("error", () => {});
  if (authorization !== `Bearer ${key}`) {
    const refusal = { "content-type": "application/grpc", "grpc-status": 16, "grpc-message": "the key is wrong" };
    stream.resume().on("end", () => stream.respond(refusal, { endStream: true }));
    return;
  }
  const call = behind.request({ ...headers, ":scheme": "http" });
  let trailers = {};
  call.on("error", () => stream.close());
  call.on("trailers", (sent) => (trailers = sent));
  call.on("response", (response) => {
    if (stream.closed) return;
    if ("grpc-status" in response) return stream.respond(response, { endStream: true });
    stream.respond(response, { waitForTrailers: true });
    call.pipe(stream);
  });
  stream.on("wantTrailers", () => stream.sendTrailers(trailers));
  stream.pipe(call);
});
server.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${server.address().port}`));
