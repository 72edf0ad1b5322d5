// What the web server and the worker must agree on.
export const store = process.env.COPPICE_STORE || '.coppice/store.db';
export const taskQueue = 'example-chat';
