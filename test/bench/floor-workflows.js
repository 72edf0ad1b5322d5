import { executeChild, proxyActivities } from '@temporalio/workflow';

const { noop } = proxyActivities({ startToCloseTimeout: '1m' });

export async function activities(count) {
  for (let done = 0; done < count; done++) await noop();
}

export async function parent(count) {
  await executeChild(activities, { args: [count] });
}

/** As many activities and children as a delegating agent has, with as many at once. */
export async function fanOut(children, atOnce) {
  let left = children;
  const lane = async () => {
    while (left-- > 0) await executeChild(activities, { args: [3] });
  };
  await noop();
  await Promise.all(Array.from({ length: atOnce }, lane));
  await noop();
}

/** A thousand children make about 9,000 events, which one run can hold. */
export async function tasks(children, atOnce) {
  let left = children;
  const lane = async () => {
    while (left-- > 0) await executeChild(activities, { args: [1] });
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
}
