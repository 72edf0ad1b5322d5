import type { PayloadConverter } from '@temporalio/common';
import { inWorkflowContext, workflowInfo } from '@temporalio/workflow';
import { payloadConverter as base } from './base-converter.ts';
import { WORKFLOW } from '../protocol/names.ts';
import { UNDECODABLE } from '../protocol/verbs.ts';

/** A throw while a signal is decoded would fail the workflow task for ever. Users' own workflows keep the throw. */
export const payloadConverter: PayloadConverter = {
  toPayload: (...args) => base.toPayload(...args),
  fromPayload<T>(...args: Parameters<PayloadConverter['fromPayload']>): T {
    try {
      return base.fromPayload(...args) as T;
    } catch (error) {
      if (inWorkflowContext() && Object.values<string>(WORKFLOW).includes(workflowInfo().workflowType))
        return UNDECODABLE as T;
      throw error;
    }
  },
};
