// When a user gives a payload converter, the bundle has theirs in place of this file.
export { defaultPayloadConverter as payloadConverter } from '@temporalio/common';
