import { chromium } from 'playwright-core';
import { onPath } from '../../worker/server/program.ts';

/** The machine's own Chromium, headless, which can reach nothing but 127.0.0.1. */
export function launchChromium() {
  const executablePath = process.env.COPPICE_TEST_CHROMIUM_PATH ?? onPath('chromium') ?? onPath('google-chrome');
  if (!executablePath) throw new Error('Install Chromium, or set COPPICE_TEST_CHROMIUM_PATH to it.');
  const args = ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath, args });
}
