import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { findProgram, runInstaller, type Source } from './program.ts';
import { sdkDownload } from './sdk-download.ts';

const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>coppice</groupId>
  <artifactId>test-server</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>io.temporal</groupId>
      <artifactId>temporal-test-server</artifactId>
      <version>1.38.0</version>
    </dependency>
  </dependencies>
</project>
`;

// The SDK runs a program with the port as its one argument. The flags favour a quick start over peak speed.
const LAUNCHER = `#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$(dirname "$0")/jars/*" io.temporal.testserver.TestServer "$@"
`;

/** The same server that the SDK downloads, as Temporal publishes it for Java. */
const maven: Source = {
  name: 'Maven',
  async install(folder) {
    await writeFile(join(folder, 'pom.xml'), POM);
    await runInstaller('mvn', ['-B', '-q', 'dependency:copy-dependencies', '-DoutputDirectory=jars'], folder);
    const launcher = join(folder, 'temporal-test-server');
    await writeFile(launcher, LAUNCHER, { mode: 0o755 });
    return launcher;
  },
};

export function findTestServer(): Promise<string> {
  return findProgram({
    name: 'temporal-test-server',
    variable: 'COPPICE_TEST_SERVER_PATH',
    sources: [sdkDownload('createTimeSkipping'), maven],
    advice: 'Download it from https://github.com/temporalio/sdk-java/releases.',
  });
}

/** A fresh time-skipping server. The caller ends it with `teardown()`. */
export async function timeSkippingEnvironment(): Promise<TestWorkflowEnvironment> {
  const executable = { type: 'existing-path', path: await findTestServer() } as const;
  return TestWorkflowEnvironment.createTimeSkipping({ server: { executable, startupTimeout: '1m' } });
}
