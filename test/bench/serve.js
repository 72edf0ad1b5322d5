/** Makes this process a contender: it runs each piece of work that run.ts names, and says how long it took. */
export function serve(works) {
  process.on('message', async ({ work, ...sizes }) => {
    const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
    const outcome = await works[work](sizes);
    const { user, system } = process.cpuUsage(cpuBefore);
    process.send({
      ms: performance.now() - started,
      cpuMs: (user + system) / 1000,
      rss: process.memoryUsage.rss(),
      ...outcome,
    });
  });
  process.on('disconnect', () => process.exit());
  process.send('ready');
}
