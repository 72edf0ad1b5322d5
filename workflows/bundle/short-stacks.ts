// Temporal's SDK takes a stack trace for every promise, at a cost for each frame: with ten, it is nearly a third of the
// workflow thread's time. The limit binds the whole sandbox, so only a bundle with no user code preloads this.
Error.stackTraceLimit = 3;

export {};
