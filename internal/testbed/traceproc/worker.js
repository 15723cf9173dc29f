// Hosts the trace processor of Perfetto's UI, which expects to be a web worker, in Node.
// The argument is the folder of the UI's release. Requests come on stdin; replies go to descriptor 3.
'use strict';
const {createWriteStream, readFileSync} = require('node:fs');
const {join} = require('node:path');
const {runInThisContext} = require('node:vm');

const releaseFile = (name) => readFileSync(join(process.argv[1], name));

// The engine loads its WebAssembly with a synchronous request, and needs nothing else from outside.
class WasmRequest {
  response = new Uint8Array(releaseFile('trace_processor.wasm')).buffer;
  open() {}
  send() {}
}

globalThis.self = globalThis;
globalThis.location = {href: 'file:///'};
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = WasmRequest;
// Emscripten takes another path wherever it finds Node's names or fetch.
const engine = runInThisContext(
    `(function(require, process, module, fetch) {${releaseFile('engine_bundle.js')}\n})`);
engine();

setImmediate(() => {
  const replies = createWriteStream(null, {fd: 3});
  const channel = {postMessage: (bytes) => replies.write(Buffer.from(bytes))};
  globalThis.onmessage({data: channel});
  process.stdin.on('data', (bytes) => channel.onmessage({data: new Uint8Array(bytes)}));
});
