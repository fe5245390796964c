// Run every model of a folder on its test vectors: node check.mjs FOLDER. docs/hosts.md describes the files.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import ort from "onnxruntime-node";

const ARRAYS = { float32: Float32Array, float64: Float64Array, int32: Int32Array, uint8: Uint8Array, bool: Uint8Array };

function tensor({ type, shape, data }) {
  return new ort.Tensor(type, type === "int64" ? BigInt64Array.from(data, BigInt) : ARRAYS[type].from(data), shape);
}

function deviation(found, { shape, step, data }) {
  if (String(found.dims) !== String(shape)) return Infinity;
  const expected = data.map(Number);
  const floor = Math.max(1e-30, ...expected.filter(Number.isFinite).map(Math.abs)) / 100;
  const differences = expected.map((wanted, i) => {
    const value = Number(found.data[i * step]);
    return Object.is(value, wanted) ? 0 : Math.abs(value - wanted) / (Math.abs(wanted) + floor);
  });
  return Math.max(0, ...differences);
}

async function check(stem) {
  const content = readFileSync(`${stem}.onnx`);
  const [manifest, vectors] = [".json", ".vectors.json"].map((ending) => JSON.parse(readFileSync(stem + ending)));
  const sha256 = createHash("sha256").update(content).digest("hex");
  for (const file of [manifest, vectors]) {
    if (file.format_version !== 1) throw new Error(`format_version is ${file.format_version}, not 1`);
    if (file.sha256 !== sha256) throw new Error("the checksum does not match");
  }
  const session = await ort.InferenceSession.create(content, { logSeverityLevel: 3 });
  const inputs = Object.entries(vectors.inputs).map(([name, stored]) => [name, tensor(stored)]);
  const outputs = await session.run(Object.fromEntries(inputs));
  const worst = Math.max(...Object.keys(manifest.outputs).map((name) => deviation(outputs[name], vectors.outputs[name])));
  if (!(worst <= vectors.tolerance)) throw new Error(`the outputs deviate by ${worst.toExponential(1)}`);
  return worst;
}

const folder = process.argv[2] ?? ".";
const names = readdirSync(folder).filter((file) => file.endsWith(".onnx")).map((file) => basename(file, ".onnx"));
if (!names.length) {
  console.error(`${folder} holds no ONNX file.`);
  process.exitCode = 1;
}
for (const name of names) {
  try {
    console.log(`${name}: agrees to ${(await check(join(folder, name))).toExponential(1)}`);
  } catch (error) {
    console.error(`${name}: FAILED, ${error.message}`);
    process.exitCode = 1;
  }
}
