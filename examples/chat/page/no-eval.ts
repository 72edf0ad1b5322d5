// Otherwise zod tries `eval`, and the console reports that the page's security policy refused it.
import { config } from 'zod';

config({ jitless: true });
