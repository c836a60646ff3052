// What the relay's CPU time is compared with: it decodes each request, answers, and passes the same bytes on.
import { Agent, createServer, request } from 'node:http';
import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';

const traces = protobuf
  .loadSync(fileURLToPath(new URL('../../test/support/otlp.proto', import.meta.url)))
  .lookupType('Traces');
const agent = new Agent({ keepAlive: true });

const server = createServer((incoming, reply) => {
  const chunks = [];
  incoming.on('data', (chunk) => chunks.push(chunk));
  incoming.on('end', () => {
    const body = Buffer.concat(chunks);
    const type = incoming.headers['content-type'];
    if (type === 'application/json') JSON.parse(body.toString());
    else traces.decode(body);
    reply.end();
    const options = { method: 'POST', agent, headers: { 'content-type': type } };
    request(`${process.argv[2]}/v1/traces`, options, (answer) => answer.resume()).end(body);
  });
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
