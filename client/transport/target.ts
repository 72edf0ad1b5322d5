import { ROOT, workflowIdOf } from '../../workflows/protocol/names.ts';
import type { Link } from './link.ts';

/** A handle, and the way to it. */
export interface Target {
  link: Link;
  tree: string;
  handle: string;
}

export const workflowOf = ({ tree, handle }: Target): string => workflowIdOf(tree, handle);
export const rootOf = (target: Target): Target => ({ ...target, handle: ROOT });
