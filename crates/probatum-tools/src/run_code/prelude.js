// Gives a cell its `tools` and `console`, and returns the hooks by which the engine runs it.
// `say` sends a message to the parent, and `hear` waits for the answer.
(say, hear, toolNames) => {
  const { parse, stringify } = JSON;
  const tell = (message) => say(stringify(message));
  const lineOf = (error) => Number(/\bcell:(\d+)/.exec(error?.stack)?.[1]) || null;

  const plain = (_, value) => {
    if (value instanceof Promise) throw new TypeError("this holds a promise; await it first");
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    if (value instanceof Error || typeof value === "bigint") return String(value);
    return value;
  };
  // `slice` can cut a character in two, which is no reason to lose a result.
  const wellFormed = (key, value) => (typeof value === "string" ? value.toWellFormed() : plain(key, value));
  const shown = (value) => {
    try {
      const isData = typeof value === "object" && !(value instanceof Error);
      return (isData ? stringify(value, wellFormed) : String(value)).toWellFormed();
    } catch {
      return Object.prototype.toString.call(value);
    }
  };

  const caller = (tool) => async (args = {}) => {
    tell({ type: "call", tool, arguments: stringify(args, plain) ?? "null", line: lineOf(new Error()) });
    return parse(hear());
  };
  globalThis.tools = new Proxy(Object.fromEntries(toolNames.map((name) => [name, caller(name)])), {
    get(known, name) {
      if (name in known || typeof name === "symbol" || name === "then" || name === "toJSON") return known[name];
      throw new TypeError(`a script has no tool \`${name}\`; there are: ${toolNames.join(", ")}`);
    },
  });
  const log = (...values) => tell({ type: "log", text: values.map(shown).join(" ") });
  globalThis.console = { log, info: log, warn: log, error: log, debug: log };

  const unhandled = new Map();
  let ending = () => {
    throw new Error("it awaits a promise that nothing will settle");
  };
  const fail = (error) => {
    if (error instanceof InternalError && error.message === "out of memory") tell({ type: "out_of_memory" });
    else tell({ type: "threw", message: shown(error), line: lineOf(error) });
  };
  return {
    fail,
    start(cell) {
      cell().then(
        (value) => (ending = () => tell({ type: "returned", value: stringify(value, wellFormed) })),
        (error) => (ending = () => fail(error)),
      );
    },
    noteRejection(promise, reason, isHandled) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },
    conclude() {
      if (unhandled.size > 0) fail(unhandled.values().next().value);
      else ending();
    },
  };
};
