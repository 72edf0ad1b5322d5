export type {
  Answer,
  AskOptions,
  Budget,
  Context,
  Extension,
  HandleState,
  IfBusy,
  InboxItem,
  Limit,
  ModelUsage,
  Refusal,
  Reply,
  Request,
  Result,
  Snapshot,
  TaskOptions,
} from '../workflows/protocol/types.ts';
export { type ConnectOptions, Coppice, type CoppiceOptions, type RunOptions, type StartOptions } from './coppice.ts';
export { CoppiceError, type ErrorCode } from './errors.ts';
export {
  type CloseOptions,
  Handle,
  type InterruptOptions,
  type PostOptions,
  type SpawnOptions,
  type TurnOptions,
  type VerbOptions,
  type WakeOptions,
} from './handle.ts';
export type { AllowanceUsage } from './operations/allowance.ts';
export type { OpenOptions } from './operations/conversation.ts';
export type { TreeInfo } from './operations/list.ts';
export type { EventsOptions } from './operations/events.ts';
export type { TreeEvent } from '../transcripts/events/public.ts';
export type { StreamEvent } from './operations/polled-stream.ts';
export type { StreamOptions } from './operations/stream.ts';
export type { MessagesOptions } from './operations/transcript.ts';
export type { TranscriptMessage } from '../transcripts/pages.ts';
export type { ForkOf, History, Prompt } from './operations/uploads.ts';
export { Tree } from './tree.ts';
export type { WaitOptions } from './operations/wait.ts';
