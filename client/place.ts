import { ROOT, workflowIdOf } from '../workflows/protocol/names.ts';
import type { Link } from './link.ts';

/** A handle, and the way to it. */
export interface Place {
  link: Link;
  tree: string;
  handle: string;
}

export const workflowOf = ({ tree, handle }: Place): string => workflowIdOf(tree, handle);
export const rootOf = (place: Place): Place => ({ ...place, handle: ROOT });
