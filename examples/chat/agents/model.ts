import { providerModel } from '../../provider.ts';
import { standIn } from './stand-in.ts';

export const model = (await providerModel(process.env, 'CHAT_MODEL')) ?? standIn;
export const isStandIn = model === standIn;

/** Dollars for a million tokens. Well-known models have a price already; add any other here. */
export const prices = { 'stand-in': { input: 3, output: 15 } };
