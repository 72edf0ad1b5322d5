export type { ChatAgent, ChatMessage, ChatMetadata, ChatPage, ChatRequest } from '../browser/messages.ts';
export type { ChatAccess } from './chat/conversation.ts';
export { chatHandler, type ChatHandlerOptions } from './chat/handler.ts';
