/** Makes this process a contender: it runs each piece of work that run.js names, and says how long it took. */
export function serve(works) {
  process.on('message', async ({ work, ...sizes }) => {
    const started = performance.now();
    const outcome = await works[work](sizes);
    process.send({ ms: performance.now() - started, rss: process.memoryUsage.rss(), ...outcome });
  });
  process.on('disconnect', () => process.exit());
  process.send('ready');
}
