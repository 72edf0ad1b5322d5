import { createRequire } from 'node:module';
import { runInContext } from 'node:vm';
import { TestEnvironment } from 'jest-environment-node';

const require = createRequire(import.meta.url);

const BUILT_INS = `Array, ArrayBuffer, Boolean, Error, JSON, Map, Math, Number, Object, Promise, Reflect, RegExp,
  Set, String, Symbol, Uint8Array, WeakMap, WeakSet`;

export default class Environment extends TestEnvironment {
  async setup() {
    await super.setup();
    // Jest's global object is a proxy, which makes each use of a global slow. A lexical binding is found before it.
    runInContext(`const { ${BUILT_INS} } = globalThis;`, this.context);
    this.global.requireOutsideSandbox = (name) => require(name);
    // gRPC, which is then outside too, tells a deadline by `instanceof Date`.
    this.global.Date = Date;
  }

  async teardown() {
    // The SDK outlives the file, and the next file may want a runtime with another logger.
    await require.cache[require.resolve('@temporalio/worker')]?.exports.Runtime.instance().shutdown();
    await super.teardown();
  }
}
