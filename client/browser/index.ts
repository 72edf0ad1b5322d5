export { type ChatFollower, followChat, type FollowChatOptions } from './follow-chat.ts';
export type { ChatAgent, ChatMessage, ChatMetadata, ChatPage, ChatRequest } from './messages.ts';
