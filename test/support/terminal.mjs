// Preloaded, it makes a process take its pipes for a terminal. Node cannot open a real one by itself.
process.stdin.isTTY = process.stderr.isTTY = true;
process.stdin.setRawMode = () => process.stdin;
