// The probe for the js tier. probe.h says what it does.
const REFUSED = 3, FILE_ROUNDS = 300;

function printTimeOf(work) {
  const began = performance.now();

  work();
  console.log(String(Math.round((performance.now() - began) * 1000)));
}

function xorshift(count) {
  let x = 1;

  for (; count > 0; count--) {
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
  }
  if (x === 0) throw new Error("xorshift came to 0");
}

function readOften(path) {
  const bytes = new Uint8Array(256);

  for (let i = 0; i < FILE_ROUNDS; i++) {
    const file = Deno.openSync(path);

    file.readSync(bytes);
    file.close();
  }
}

const actions = {
  hello: (word) => console.log(word),
  read: (path) => console.log(Deno.readTextFileSync(path)),
  write: (path) => Deno.writeTextFileSync(path, ""),
  variable: (name) => console.log(Deno.env.get(name) ?? ""),
  tcp: async (port) => (await Deno.connect({ hostname: "127.0.0.1", port: Number(port) })).close(),
  unix: async (path) => (await Deno.connect({ transport: "unix", path })).close(),
  compute: (count) => printTimeOf(() => xorshift(Number(count))),
  files: (path) => printTimeOf(() => readOften(path)),
};

try {
  await actions[Deno.args[0]](Deno.args[1]);
} catch (error) {
  // These are bugs in this script, and must not be taken for a denial.
  if (error instanceof TypeError || error instanceof ReferenceError) throw error;
  console.error(error.message);
  Deno.exit(REFUSED);
}
